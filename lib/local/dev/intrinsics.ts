import { ACCOUNT, arn, REGION } from '../aws/protocol.ts';
import type { Resource, Stack } from './assembly.ts';

const PSEUDO: Readonly<Record<string, string>> = {
  'AWS::AccountId': ACCOUNT,
  'AWS::Region': REGION,
  'AWS::Partition': 'aws',
  'AWS::URLSuffix': 'amazonaws.com',
};

/** Works out a template's values as far as that can be done without an account. */
export class Intrinsics {
  constructor(
    private readonly stacks: readonly Stack[],
    private readonly tableNames: ReadonlyMap<Resource, string>,
  ) {}

  /** Evaluates the intrinsic functions in a value. One that needs a deployed stack becomes a placeholder. */
  resolve(stack: Stack, value: unknown): unknown {
    if (Array.isArray(value)) return value.map((each) => this.resolve(stack, each));
    if (typeof value !== 'object' || value === null) return value;
    const resolved = Object.fromEntries(
      Object.entries(value).map(([key, each]) => [key, this.resolve(stack, each)]),
    );
    const name = intrinsicName(resolved);
    if (name === undefined) return resolved;
    const argument = resolved[name];
    return this.call(stack, name, argument) ?? placeholder(argument);
  }

  private call(stack: Stack, name: string, argument: unknown): unknown {
    // CloudFormation passes arguments by position. The second is a text or a list, depending on the function.
    const [first, second] = [argument].flat() as [string, string & string[]];
    switch (name) {
      case 'Ref':
        return this.ref(stack, first);
      case 'Fn::GetAtt':
        return this.attribute(stack, first, second);
      case 'Fn::Join':
        return [second].flat().join(first);
      case 'Fn::Split':
        return second.split(first);
      case 'Fn::Select':
        return [second].flat()[Number(first)];
      case 'Fn::ImportValue':
        return this.imported(first);
      case 'Fn::GetStackOutput': {
        const { StackName, OutputName } = argument as { StackName: string; OutputName: string };
        const producer = this.stacks.find((other) => other.name === StackName);
        return this.output(producer, OutputName);
      }
      default:
        return undefined;
    }
  }

  private ref({ name, template, parent }: Stack, id: string): unknown {
    const resource = template.Resources?.[id];
    if (resource) return this.tableNames.get(resource);
    const parameter = template.Parameters?.[id];
    if (!parameter) return id === 'AWS::StackName' ? name : PSEUDO[id];
    if (parent) {
      const nestedStack = parent.stack.template.Resources?.[parent.id];
      const passed = nestedStack?.Properties?.['Parameters'] as Record<string, unknown> | undefined;
      if (passed?.[id] !== undefined) return this.resolve(parent.stack, passed[id]);
    }
    // The default of an SSM parameter is a name in Parameter Store, and only an account has its value.
    return parameter.Type.startsWith('AWS::SSM::') ? undefined : parameter.Default;
  }

  private attribute(stack: Stack, id: string, attribute: string): unknown {
    const resource = stack.template.Resources?.[id];
    const table = resource && this.tableNames.get(resource);
    if (table) return arn('dynamodb', `table/${table}${attribute === 'StreamArn' ? '/stream/local' : ''}`);
    const nested = this.stacks.find(({ parent }) => parent?.stack === stack && parent.id === id);
    return this.output(nested, attribute.replace(/^Outputs\./, ''));
  }

  private imported(exportName: string): unknown {
    for (const stack of this.stacks) {
      for (const [id, { Export }] of Object.entries(stack.template.Outputs ?? {})) {
        if (Export && this.resolve(stack, Export.Name) === exportName) return this.output(stack, id);
      }
    }
    return undefined;
  }

  private output(stack: Stack | undefined, id: string): unknown {
    return stack && this.resolve(stack, stack.template.Outputs?.[id]?.Value);
  }
}

/** An object calls an intrinsic function if its only key is `Ref` or starts with `Fn::`. */
function intrinsicName(value: object): string | undefined {
  const keys = Object.keys(value);
  if (keys.length !== 1) return undefined;
  return keys.find((key) => key === 'Ref' || key.startsWith('Fn::'));
}

/** A text such as `<Queue4A7E3555.Arn>`. */
function placeholder(argument: unknown): string {
  const path = [argument].flat().join('.');
  return `<${path.replace(/[^\w.:-]/g, '')}>`;
}
