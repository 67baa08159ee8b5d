// Reads and checks the construct's plain options.
import { Names, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { UserError } from '../lib/core/errors.ts';
import { STATE_MACHINE_PREFIX } from '../lib/core/spec/deployment.ts';
import { MAX_BATCH_SIZE, within, type GivenSettings, type Limit } from '../lib/core/spec/settings.ts';
import type { BindingSpecs } from '../lib/core/spec/spec.ts';
import type { EventingFunctionOptions } from './props.ts';

/** A state machine's name has at most 80 characters. */
const MAX_NAME = 80 - STATE_MACHINE_PREFIX.length;
/** Lambda allows 4 KB, of which the construct's own variables take some. */
const MAX_ENVIRONMENT_BYTES = 3700;

export function nameOf(scope: Construct, { functionName }: EventingFunctionOptions): string {
  if (functionName === undefined)
    return Names.uniqueResourceName(scope, {
      maxLength: MAX_NAME,
      separator: '-',
      allowedSpecialCharacters: '-_',
    });
  if (/^\w[\w-]*$/.test(functionName) && functionName.length <= MAX_NAME) return functionName;
  throw new UserError(
    `functionName is ${JSON.stringify(functionName)}. Use 1 to ${MAX_NAME} letters, digits, _ and -, known at synth and not starting with -.`,
  );
}

export function givenBindings({ bindings }: EventingFunctionOptions): BindingSpecs {
  const specs = Object.entries(bindings ?? {}).map(([name, binding]) => {
    if (binding?.spec) return [name, binding.spec] as const;
    throw new UserError(
      `The binding ${name} must come from Binding.readOnly(), .readWrite(), .url() or .constant().`,
    );
  });
  return Object.fromEntries(specs);
}

export function givenSettings(options: EventingFunctionOptions): GivenSettings {
  for (const name of ['onDeployTimeout', 'timeout'] as const) {
    if (options[name] !== undefined && typeof options[name].toMilliseconds !== 'function')
      throw new UserError(`"${name}" must be a Duration, such as Duration.seconds(60).`);
  }
  return {
    feedBoundary: options.feedBoundary,
    onDeployTimeoutMs: options.onDeployTimeout?.toMilliseconds(),
    timeoutMs: options.timeout?.toMilliseconds(),
    retries: options.retries,
    timerContextBytes: options.timerContextSize?.toBytes(),
    maxResponseBytes: options.maxResponseSize?.toBytes(),
  };
}

/** Refuses at synth what Lambda would refuse halfway through a deploy, perhaps after OnDeploy has already run. */
export function checkLambdaOptions(options: EventingFunctionOptions): void {
  checkIfKnown(options.memorySize, { option: 'memorySize', min: 128, max: 10_240 });
  checkIfKnown(options.batchSize, { option: 'batchSize', min: 1, max: MAX_BATCH_SIZE });
  checkIfKnown(options.parallelizationFactor, { option: 'parallelizationFactor', min: 1, max: 10 });
  checkIfKnown(options.filters?.length, { option: 'The number of filters', min: 0, max: 5 });
  checkEnvironmentSize(options);
  if (!options.vpc && (options.vpcSubnets ?? options.securityGroups))
    throw new UserError('"vpcSubnets" and "securityGroups" need a VPC. Give "vpc" too.');
  if (options.alarms === false && options.alarmActions?.length)
    throw new UserError('"alarmActions" is given, but "alarms" is false. Remove one of them.');
}

function checkIfKnown(value: number | undefined, limit: Limit): void {
  if (value !== undefined && !Token.isUnresolved(value)) within(limit, value);
}

function checkEnvironmentSize({ environment }: EventingFunctionOptions): void {
  const namesAndValues = Object.entries(environment ?? {}).flat();
  const bytes = Buffer.byteLength(namesAndValues.join(''));
  if (bytes <= MAX_ENVIRONMENT_BYTES) return;
  throw new UserError(
    `The environment takes ${bytes} bytes, and Lambda has room for ${MAX_ENVIRONMENT_BYTES}. Use Binding.constant() for larger values.`,
  );
}
