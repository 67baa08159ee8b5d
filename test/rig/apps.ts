import { App, Stack } from 'aws-cdk-lib';
import { AttributeType, StreamViewType, Table, type TableProps } from 'aws-cdk-lib/aws-dynamodb';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll } from 'vitest';
import { Binding, EventingFunction, type EventingFunctionProps } from '../../infra/index.ts';
import type { Assembly } from './rig.ts';

// CDK's own validation takes seconds to start. The example is synthesised with it.
process.env['CDK_VALIDATION'] = 'false';

/** One folder for a test file's sources and assets, so that CDK bundles the same code only once. */
export const folder = mkdtempSync(join(tmpdir(), 'tablewake-test-'));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

export function file(name: string, content: string): string {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

export function newStack({ bundling = false, outdir = 'out', ...props } = {}): Stack {
  const context = bundling ? {} : { 'aws:cdk:bundling-stacks': [] };
  return new Stack(new App({ outdir: join(folder, outdir), context }), 'Test', props);
}

export function table(stack: Stack, id: string, props: Partial<TableProps> = {}): Table {
  const partitionKey = { name: '_id', type: AttributeType.STRING };
  return new Table(stack, id, { partitionKey, stream: StreamViewType.NEW_AND_OLD_IMAGES, ...props });
}

export function assemble(stack: Stack): Assembly {
  const assembly = App.of(stack)!.synth();
  return { template: assembly.getStackByName(stack.stackName).template, directory: assembly.directory };
}

type More = Partial<EventingFunctionProps>;

/** A stack with the function `Fn`, its table `Source`, and the table `Dst` bound read-write as `dst`. */
export function app(code: string, more: More | ((stack: Stack) => More) = {}, name = 'fn.js'): Assembly {
  const stack = newStack({ bundling: true });
  const {
    bindings,
    source = table(stack, 'Source'),
    ...props
  } = typeof more === 'function' ? more(stack) : more;
  const dst = Binding.readWrite(table(stack, 'Dst'));
  new EventingFunction(stack, 'Fn', {
    entry: file(name, code),
    source,
    bindings: { dst, ...bindings },
    ...props,
  });
  return assemble(stack);
}
