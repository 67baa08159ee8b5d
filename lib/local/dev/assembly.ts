import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export interface Stack {
  /** A nested stack has no name. */
  readonly name?: string;
  readonly template: Template;
  /** A nested stack's parent, and the logical id that the nested stack has in it. */
  readonly parent?: { readonly stack: Stack; readonly id: string };
}

export interface Template {
  readonly Parameters?: Readonly<Record<string, { readonly Type: string; readonly Default?: unknown }>>;
  readonly Resources?: Readonly<Record<string, Resource>>;
  readonly Outputs?: Readonly<
    Record<string, { readonly Value: unknown; readonly Export?: { Name: unknown } }>
  >;
}

export interface Resource {
  readonly Type: string;
  readonly Properties?: Readonly<Record<string, unknown>>;
  readonly Metadata?: Readonly<Record<string, unknown>>;
}

interface Manifest {
  readonly artifacts?: Record<
    string,
    { type: string; properties: { templateFile: string; stackName?: string; directoryName: string } }
  >;
}

/** Reads every stack of a cloud assembly, including nested stacks and the stacks of its stages. */
export function readAssembly(folder: string): Stack[] {
  const { artifacts = {} } = read<Manifest>(folder, 'manifest.json');
  return Object.entries(artifacts).flatMap(([id, { type, properties }]) => {
    if (type === 'cdk:cloud-assembly') return readAssembly(join(folder, properties.directoryName));
    if (type !== 'aws:cloudformation:stack') return [];
    return withNested(folder, {
      name: properties.stackName ?? id,
      template: read(folder, properties.templateFile),
    });
  });
}

function withNested(folder: string, stack: Stack): Stack[] {
  const nested = Object.entries(stack.template.Resources ?? {}).flatMap(([id, { Type, Metadata }]) => {
    const file = Metadata?.['aws:asset:path'];
    if (Type !== 'AWS::CloudFormation::Stack' || typeof file !== 'string') return [];
    return withNested(folder, { template: read(folder, file), parent: { stack, id } });
  });
  return [stack, ...nested];
}

function read<T>(folder: string, file: string): T {
  return JSON.parse(readFileSync(join(folder, file), 'utf8')) as T;
}
