import type { Stack } from 'aws-cdk-lib';
import { Annotations as CoreAnnotations } from 'aws-cdk-lib';
import { Annotations, Match, Template } from 'aws-cdk-lib/assertions';
import { AttributeType, StreamViewType, Table } from 'aws-cdk-lib/aws-dynamodb';
import { expect, test } from 'vitest';
import { Binding, EventingFunction } from '../../infra/index.ts';
import { RESOURCE_TYPES } from '../../lib/core/spec/deployment.ts';
import { file, newStack, table } from '../rig/apps.ts';

const warnings = (stack: Stack) =>
  Annotations.fromStack(stack)
    .findWarning('*', Match.anyValue())
    .map(({ entry }) => entry.data);

/** The names and references in the template's `statefulTables`, in order. */
function statefulTables(stack: Stack): string {
  const [gate] = Object.values(Template.fromStack(stack).findResources(RESOURCE_TYPES.function));
  const parts: (string | { Ref?: string })[] = gate.Properties.Spec['Fn::Join'][1];
  const text = parts.map((part) => (typeof part === 'string' ? part : part.Ref)).join('');
  return JSON.parse(text).traits.statefulTables.join();
}

test('stateful tables reach the template in the order of their bindings', () => {
  const stack = newStack();
  const bindings = {
    b: Binding.readWrite(table(stack, 'First')),
    a: Binding.readWrite(table(stack, 'Second')),
  };
  const entry = file('two.js', 'function OnUpdate() { b.n += 1; a.n += 1; }');
  new EventingFunction(stack, 'Fn', { entry, source: table(stack, 'Source'), bindings });
  expect(statefulTables(stack)).toMatch(/^Second\w+,First\w+$/);
  expect(warnings(stack)).toEqual([]);
});

test('a table that is also imported by its name is one table', () => {
  const stack = newStack();
  const source = new Table(stack, 'Source', {
    tableName: 'orders',
    partitionKey: { name: 'id', type: AttributeType.STRING },
    stream: StreamViewType.NEW_AND_OLD_IMAGES,
  });
  const bindings = {
    a: Binding.readWrite(Table.fromTableName(stack, 'Same', 'orders')),
    b: Binding.readOnly(source),
  };
  const entry = file('alias.js', 'function OnUpdate() { a.n = b.n; }');
  new EventingFunction(stack, 'Fn', { entry, source, bindings });
  expect(statefulTables(stack)).toBe('orders');
  expect(warnings(stack)).toEqual([expect.stringContaining('TransactionConflictException')]);
});

test.each([
  ['source.put(id, doc)', false, 0],
  ['source.increment(id)', false, 1],
  ['source.increment(id)', true, 0],
])('a module with %s, acknowledged: %s, has %i warnings', (call, acknowledged, count) => {
  const stack = newStack();
  const entry = file(
    'back.ts',
    `import { defineFunction, writableTable } from 'tablewake';
    export default defineFunction({ source: writableTable() }, { onUpdate: (doc, { id }, { source }) => ${call} });`,
  );
  const fn = new EventingFunction(stack, 'Fn', { entry, source: table(stack, 'Source') });
  if (acknowledged) CoreAnnotations.of(fn).acknowledgeWarning('tablewake:statefulSource');
  expect(warnings(stack)).toEqual(
    Array(count).fill(expect.stringContaining('Keep that state in another table')),
  );
});
