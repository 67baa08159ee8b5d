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

  /** What only a deploy can tell becomes a text such as `<Queue4A7E3555.Arn>`. */
  resolve(stack: Stack, value: unknown): unknown {
    if (Array.isArray(value)) return value.map((each) => this.resolve(stack, each));
    if (typeof value !== 'object' || value === null) return value;
    const entries = Object.entries(value).map(([name, each]) => [name, this.resolve(stack, each)] as const);
    const [name = '', argument] = entries[0] ?? [];
    if (entries.length !== 1 || !/^(Ref$|Fn::)/.test(name)) return Object.fromEntries(entries);
    return (
      this.call(stack, name, argument as never) ??
      `<${[argument]
        .flat()
        .join('.')
        .replace(/[^\w.:-]/g, '')}>`
    );
  }

  private call(stack: Stack, name: string, argument: never): unknown {
    const [first, second] = [argument as unknown].flat() as [string, string & string[]];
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
        const { StackName, OutputName } = argument as Record<string, string>;
        return this.output(
          this.stacks.find((other) => other.name === StackName),
          OutputName!,
        );
      }
      default:
        return undefined;
    }
  }

  private ref({ name, template, parent }: Stack, id: string): unknown {
    const [resource, parameter] = [template.Resources?.[id], template.Parameters?.[id]];
    if (resource) return this.tableNames.get(resource);
    if (!parameter) return id === 'AWS::StackName' ? name : PSEUDO[id];
    const passed = parent?.stack.template.Resources![parent.id]!.Properties?.['Parameters'];
    const given = (passed as Record<string, unknown> | undefined)?.[id];
    if (given !== undefined) return this.resolve(parent!.stack, given);
    // The default of an SSM parameter is where to look, and no value.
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
      for (const [id, { Export }] of Object.entries(stack.template.Outputs ?? {}))
        if (Export && this.resolve(stack, Export.Name) === exportName) return this.output(stack, id);
    }
    return undefined;
  }

  private output(stack: Stack | undefined, id: string): unknown {
    return stack && this.resolve(stack, stack.template.Outputs?.[id]?.Value);
  }
}
