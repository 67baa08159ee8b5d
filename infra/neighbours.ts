// Checks that concern several functions of one app.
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

/** DynamoDB throttles a stream's shard when it has more readers than this. */
const MAX_STREAM_READERS = 2;

const functionsByStage = new WeakMap<IConstruct, Neighbour[]>();

/** Registers a function with its app, and refuses it if it conflicts with one in the same account and region. */
export function joinNeighbours(fn: Neighbour): void {
  const stage = Stage.of(fn.scope) ?? fn.scope.node.root;
  const registered = functionsByStage.get(stage) ?? [];
  const { environment } = Stack.of(fn.scope);
  const neighbours = registered.filter(({ scope }) => Stack.of(scope).environment === environment);
  refuseSameName(fn, neighbours);
  refuseWriteCycle(fn, neighbours);
  functionsByStage.set(stage, [...registered, fn]);
}

/** The readers are counted in an aspect, which runs once the app is whole, so that Lambdas added later count too. */
export function warnOfCrowdedStream(scope: Construct, streamArn: string): void {
  Aspects.of(scope).add({
    visit(node) {
      if (node !== scope) return;
      const readers = scope.node.root.node
        .findAll()
        .filter((each) => each instanceof CfnEventSourceMapping && each.eventSourceArn === streamArn);
      if (readers.length <= MAX_STREAM_READERS) return;
      Annotations.of(scope).addWarningV2(
        'tablewake:crowdedStream',
        `The source's stream has ${readers.length} readers, and DynamoDB throttles more than two. Merge some of them.`,
      );
    },
  });
}

function refuseSameName(fn: Neighbour, neighbours: Neighbour[]): void {
  const stack = Stack.of(fn.scope);
  const other = neighbours.find(({ name, scope }) => name === fn.name && Stack.of(scope) === stack);
  if (other)
    throw new UserError(`${other.scope.node.path} is also named ${fn.name}. Give each its own functionName.`);
}

function refuseWriteCycle(fn: Neighbour, neighbours: Neighbour[]): void {
  const cycle = triggerPath(fn, fn, [...neighbours, fn], new Set());
  if (!cycle) return;
  const hops = cycle.map(
    ({ scope, source }) => `writes ${source.node.path}, which triggers ${scope.node.path}`,
  );
  throw new UserError(
    `Functions would trigger each other without end: ${fn.scope.node.path} ${hops.join(', which ')}. Make one of these bindings read-only, or merge the functions: a function's own writes do not trigger it.`,
  );
}

/**
 * Searches depth first for a chain in which each function writes the source of the next. The result leaves out
 * `from` and ends with `goal`.
 */
function triggerPath(
  from: Neighbour,
  goal: Neighbour,
  all: Neighbour[],
  seen: Set<Neighbour>,
): Neighbour[] | undefined {
  const written = new Set(from.writes.map(identityOf));
  for (const next of all) {
    if (next === from || seen.has(next) || !written.has(identityOf(next.source))) continue;
    if (next === goal) return [next];
    seen.add(next);
    const rest = triggerPath(next, goal, all, seen);
    if (rest) return [next, ...rest];
  }
  return undefined;
}
