import { Annotations, Aspects, Stack, Stage } from 'aws-cdk-lib';
import type { ITable } from 'aws-cdk-lib/aws-dynamodb';
import { CfnEventSourceMapping } from 'aws-cdk-lib/aws-lambda';
import type { Construct, IConstruct } from 'constructs';
import { UserError } from '../lib/core/errors.ts';
import { identityOf } from './tables.ts';

export interface Neighbour {
  readonly scope: Construct;
  readonly name: string;
  readonly source: ITable;
  readonly writes: readonly ITable[];
}

const neighbourhoods = new WeakMap<IConstruct, Neighbour[]>();

/** Refuses a function that cannot live beside those that its app already has in the same environment. */
export function joinNeighbours(fn: Neighbour): void {
  const stack = Stack.of(fn.scope);
  const stage = Stage.of(fn.scope) ?? fn.scope.node.root;
  const all = neighbourhoods.get(stage) ?? [];
  const near = all.filter(({ scope }) => Stack.of(scope).environment === stack.environment);
  const namesake = near.find(({ name, scope }) => name === fn.name && Stack.of(scope) === stack);
  if (namesake)
    throw new UserError(
      `${namesake.scope.node.path} is also named ${fn.name}. Give each its own functionName.`,
    );
  const cycle = pathBack(fn, fn, [...near, fn], new Set());
  if (cycle) {
    const hops = cycle.map(
      ({ scope, source }) => `writes ${source.node.path}, which triggers ${scope.node.path}`,
    );
    throw new UserError(
      `Functions would trigger each other without end: ${fn.scope.node.path} ${hops.join(', which ')}. Make one of these bindings read-only, or merge the functions: a function's own writes do not trigger it.`,
    );
  }
  neighbourhoods.set(stage, [...all, fn]);
}

/** The functions that writes lead through, from `from` to `goal`. */
function pathBack(
  from: Neighbour,
  goal: Neighbour,
  all: Neighbour[],
  seen: Set<Neighbour>,
): Neighbour[] | undefined {
  const written = new Set(from.writes.map(identityOf));
  for (const next of all) {
    if (next === from || seen.has(next) || !written.has(identityOf(next.source))) continue;
    const rest = next === goal ? [] : pathBack(next, goal, all, seen.add(next));
    if (rest) return [next, ...rest];
  }
  return undefined;
}

/** Waits until the app is whole, so that Lambdas added later count too. */
export function warnOfCrowdedStream(scope: Construct, streamArn: string): void {
  Aspects.of(scope).add({
    visit(node) {
      if (node !== scope) return;
      const readers = scope.node.root.node
        .findAll()
        .filter((each) => each instanceof CfnEventSourceMapping && each.eventSourceArn === streamArn);
      if (readers.length <= 2) return;
      Annotations.of(scope).addWarningV2(
        'tablewake:crowdedStream',
        `The source's stream has ${readers.length} readers, and DynamoDB throttles more than two. Merge some of them.`,
      );
    },
  });
}
