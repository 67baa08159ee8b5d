import { Names, Token } from 'aws-cdk-lib';
import type { Construct } from 'constructs';
import { UserError } from '../lib/core/errors.ts';
import { STATE_MACHINE_PREFIX } from '../lib/core/spec/deployment.ts';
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

/** Refuses now what Lambda would refuse halfway through a deploy, some of it after the gate. */
export function checkLambdaOptions(options: EventingFunctionOptions): void {
  const ranges: [string, number | undefined, number, number][] = [
    ['memorySize', options.memorySize, 128, 10_240],
    ['batchSize', options.batchSize, 1, 10_000],
    ['parallelizationFactor', options.parallelizationFactor, 1, 10],
    ['The number of filters', options.filters?.length, 0, 5],
  ];
  for (const [name, value, min, max] of ranges) {
    if (value === undefined || Token.isUnresolved(value)) continue;
    if (!Number.isInteger(value) || value < min || value > max)
      throw new UserError(`${name} is ${value}, and must be a whole number from ${min} to ${max}.`);
  }
  const environmentBytes = Buffer.byteLength(
    Object.entries(options.environment ?? {})
      .flat()
      .join(''),
  );
  if (environmentBytes > MAX_ENVIRONMENT_BYTES) {
    throw new UserError(
      `The environment takes ${environmentBytes} bytes, and Lambda has room for ${MAX_ENVIRONMENT_BYTES}. Use Binding.constant() for larger values.`,
    );
  }
  if (!options.vpc && (options.vpcSubnets ?? options.securityGroups))
    throw new UserError('"vpcSubnets" and "securityGroups" need a VPC. Give "vpc" too.');
  if (options.alarms === false && options.alarmActions?.length)
    throw new UserError('"alarmActions" is given, but "alarms" is false. Remove one of them.');
}
