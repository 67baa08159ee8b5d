import { isDeepStrictEqual } from 'node:util';
import { ACCOUNT, arn, REGION } from '../../lib/local/aws/protocol.ts';
import { creationOrder, resolve, type Json, type Template } from './template.ts';

export interface Resource {
  readonly id: string;
  readonly type: string;
  readonly deletionPolicy?: string;
  /** A generated physical name. */
  readonly name: string;
  props: Json;
  ref?: string;
  attributes?: Record<string, string>;
}

export interface Kind {
  /** The properties whose change makes a new physical resource. */
  readonly replacedBy?: string[];
  /** Creates, or with `old` updates. It sets `ref` and `attributes`. */
  put?(resource: Resource, old?: Json): unknown;
  remove?(resource: Resource): unknown;
}

export interface DeployOptions {
  readonly parameters?: Record<string, string>;
  /** Runs once every resource is in place. If it throws, that is another resource's failure. */
  readonly last?: () => unknown;
}

export const STACK_ID = arn('cloudformation', 'stack/Test/1');
const PSEUDO = {
  'AWS::Region': REGION,
  'AWS::AccountId': ACCOUNT,
  'AWS::Partition': 'aws',
  'AWS::StackId': STACK_ID,
};

/** One stack: create, update, rollback, clean-up and delete, in CloudFormation's sequence. */
export class CloudFormation {
  status = 'NONE';
  /** Why the last deploy failed. */
  reason?: string;
  resources = new Map<string, Resource>();
  private deployed?: { template: Template; parameters: Record<string, string> };
  private count = 0;

  constructor(private readonly kindOf: (type: string) => Kind) {}

  /** Gives the stack's final status. */
  async deploy(template: Template, { parameters = {}, last }: DeployOptions = {}): Promise<string> {
    const [earlier, before] = [this.deployed, new Map(this.resources)];
    const created: Resource[] = [];
    this.reason = undefined;
    this.status = earlier ? 'UPDATE_IN_PROGRESS' : 'CREATE_IN_PROGRESS';
    try {
      await this.converge(template, parameters, created);
      await last?.();
    } catch (error) {
      this.reason = (error as Error).message;
      this.status = earlier ? 'UPDATE_ROLLBACK_IN_PROGRESS' : 'ROLLBACK_IN_PROGRESS';
      // What was replaced has not been deleted yet, and simply comes back.
      this.resources = before;
      if (earlier) await this.converge(earlier.template, earlier.parameters, []);
      await this.remove(created, ['Retain']);
      return (this.status = earlier ? 'UPDATE_ROLLBACK_COMPLETE' : 'ROLLBACK_COMPLETE');
    }
    this.deployed = { template, parameters };
    this.resources = new Map(creationOrder(template).map((id) => [id, this.resources.get(id)!]));
    await this.remove([...before.values()].filter((old) => this.resources.get(old.id) !== old));
    return (this.status = earlier ? 'UPDATE_COMPLETE' : 'CREATE_COMPLETE');
  }

  async destroy(): Promise<string> {
    this.status = 'DELETE_IN_PROGRESS';
    await this.remove([...this.resources.values()]);
    this.resources.clear();
    this.deployed = undefined;
    return (this.status = 'DELETE_COMPLETE');
  }

  private async converge(template: Template, parameters: Record<string, string>, created: Resource[]) {
    const known = (value: unknown, what: string) => {
      if (value === undefined) throw new Error(`The rig has no value for ${what}.`);
      return value;
    };
    const names = {
      ref: (name) => known(PSEUDO[name] ?? parameters[name] ?? this.resources.get(name)?.ref, name),
      attribute: (name, key) => known(this.resources.get(name)?.attributes?.[key], `${name}.${key}`),
    };
    for (const id of creationOrder(template)) {
      const { Type: type, Properties = {}, DeletionPolicy: deletionPolicy } = template.Resources[id];
      const [kind, props, existing] = [this.kindOf(type), resolve(Properties, names), this.resources.get(id)];
      const old = existing?.props;
      if (isDeepStrictEqual(props, old)) continue;
      if (existing && !kind.replacedBy?.some((key) => !isDeepStrictEqual(props[key], old[key]))) {
        // An update that fails is rolled back like one that succeeded.
        existing.props = props;
        await kind.put?.(existing, old);
      } else {
        const name = `${id.slice(0, 50)}-${++this.count}`;
        const resource = { id, type, deletionPolicy, name, props, ref: name };
        this.resources.set(id, resource);
        created.push(resource);
        await kind.put?.(resource);
      }
    }
  }

  private async remove(resources: Resource[], kept = ['Retain', 'RetainExceptOnCreate']) {
    for (const resource of resources.toReversed())
      if (!kept.includes(resource.deletionPolicy ?? '')) await this.kindOf(resource.type).remove?.(resource);
  }
}
