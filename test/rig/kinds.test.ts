import { expect, test } from 'vitest';
import { HOUR, SECOND } from '../../lib/core/clock.ts';
import { assemble, newStack, table } from './apps.ts';
import { startRig, type Assembly } from './rig.ts';

function stackOf(timeToLiveAttribute?: string): Assembly {
  const stack = newStack();
  table(stack, 'Items', { timeToLiveAttribute });
  return assemble(stack);
}

test('an update turns TTL on and off, and the table keeps its items', async () => {
  const rig = await startRig();
  const storedIds = async (): Promise<string[]> => {
    const { Items } = await rig.aws.dynamodb.handle('Scan', { TableName: rig.table('Items').name });
    return (Items as { _id: { S: string } }[]).map(({ _id }) => _id.S).sort();
  };
  const putExpiring = async (id: string): Promise<void> => {
    await rig.table('Items').put(id, { expires: Math.round((rig.aws.timeline.now() + HOUR) / SECOND) });
    await rig.aws.advance(2 * HOUR);
  };
  await rig.deploy(stackOf());
  await rig.table('Items').put('before', {});

  expect(await rig.deploy(stackOf('expires'))).toBe('UPDATE_COMPLETE');
  await putExpiring('with TTL');
  expect(await storedIds()).toEqual(['before']);

  expect(await rig.deploy(stackOf())).toBe('UPDATE_COMPLETE');
  await putExpiring('without TTL');
  expect(await storedIds()).toEqual(['before', 'without TTL']);
});
