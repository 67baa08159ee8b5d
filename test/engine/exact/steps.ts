import { expect, vi } from 'vitest';
import { MINUTE } from '../../../lib/core/clock.ts';
import { HANG_UP } from '../../../lib/local/aws/server.ts';
import type { AwsCall } from '../../../lib/local/aws/protocol.ts';
import type { Simulation } from '../../../lib/local/index.ts';
import { send } from '../../support/requests.ts';
import type { Doc, Scene } from '../scenarios/case.ts';

/** A deploy wakes the timer poller. This waits until it has stopped, so that later requests are the batch's own. */
export async function deployAndIdle(sim: Simulation): Promise<void> {
  await sim.deploy();
  await sim.advance(2 * MINUTE);
}

/** Writes to the source while nothing is delivered, so that each shard's changes arrive as one batch. */
export async function writeTogether(sim: Simulation<Doc>, docs: Record<string, Doc>): Promise<void> {
  const mapping = sim.fn.mapping ?? expect.fail('The function is not deployed.');
  mapping.enabled = false;
  for (const [id, doc] of Object.entries(docs)) await sim.source.put(id, doc);
  mapping.enabled = true;
  mapping.poke();
  await sim.settle();
}

/** Expects `dst` to hold exactly these documents, and no call to have failed. */
export async function expectResult({ sim, dst }: Scene, docs: Record<string, Doc>): Promise<void> {
  expect(await sim.failures()).toEqual([]);
  expect(await dst()).toEqual(docs);
}

/** Kills the worker that has made a request. It serves as the job of `before` or `after`. */
export function crash({ caller }: AwsCall): never {
  caller?.kill();
  throw HANG_UP;
}

export function loseAnswer(): never {
  throw HANG_UP;
}

/** After the next batch, its shard goes back to the earliest checkpoint that it can, once. */
export function fallBackAfterNextBatch(sim: Simulation): void {
  const { chance } = sim.aws;
  const strikes = vi.spyOn(chance, 'strikes').mockImplementation((fault) => {
    if (fault !== 'checkpointFallback') return false;
    strikes.mockRestore();
    vi.spyOn(chance, 'below').mockImplementationOnce((count) => count - 1);
    chance.noteFault();
    return true;
  });
}

/** Gives a function that tells the size of each stream batch that has been delivered since this call. */
export function recordBatches(sim: Simulation): () => number[] {
  const { mock } = vi.spyOn(sim.aws.lambda, 'invoke');
  return () => mock.calls.flatMap(([, event]) => (event as { Records?: unknown[] }).Records?.length ?? []);
}

/** Adds 1 to a field of an item in `dst`, as another program would. */
export async function addFromOutside(sim: Simulation, id: string, field: string): Promise<void> {
  await send(sim, 'UpdateItem', {
    TableName: 'dst',
    Key: { _id: { S: id } },
    UpdateExpression: 'ADD #field :one',
    ExpressionAttributeNames: { '#field': field },
    ExpressionAttributeValues: { ':one': { N: '1' } },
  });
}

export function isTransaction({ action }: AwsCall): boolean {
  return action === 'TransactWriteItems';
}
