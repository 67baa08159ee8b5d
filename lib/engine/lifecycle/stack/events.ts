import { UserError } from '../../../core/errors.ts';
import { checkBindingValues } from '../check-bindings.ts';
import type { FunctionSpec } from '../../../core/spec/spec.ts';
import type { Apply, Wiring } from '../../../core/spec/request.ts';

/** The properties of a function's custom resource. */
export interface FunctionProperties {
  /** The ARN of the function's state machine. */
  readonly StateMachine: string;
  /** A `FunctionSpec` as JSON. */
  readonly Spec: string;
  /** A `Wiring` as JSON. */
  readonly Wiring: string;
}

/** CloudFormation's event, as CDK's Provider passes it on. */
export interface StackEvent<Properties = FunctionProperties> {
  readonly RequestType: 'Create' | 'Update' | 'Delete';
  readonly RequestId: string;
  readonly StackId: string;
  readonly ResourceType: string;
  readonly PhysicalResourceId?: string;
  readonly ResourceProperties: Properties;
}

/** What `onEvent` answers. The Provider adds it to the event that it gives `isComplete`. */
export interface Accepted {
  readonly PhysicalResourceId: string;
  readonly AcceptedAt: number;
  /** The stack was not rolling back when the event came. This is false also if that could not be found out. */
  readonly Forward: boolean;
}

/** The request for a Create or an Update. The bindings are checked again, as some values were unknown at synth. */
export function applyOf({ RequestType, ResourceProperties: { Spec, Wiring } }: StackEvent): Apply {
  const spec = parseSpec(Spec);
  checkBindingValues(spec.bindings);
  return { kind: 'apply', spec, wiring: JSON.parse(Wiring) as Wiring, create: RequestType === 'Create' };
}

function parseSpec(text: string): FunctionSpec {
  try {
    return JSON.parse(text) as FunctionSpec;
  } catch {
    throw new UserError(
      'A binding holds a deploy-time value with a quote, backslash or line break, which CloudFormation cannot put in JSON. Pass that value in "environment".',
    );
  }
}
