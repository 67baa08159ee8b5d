import { expect, test } from 'vitest';
import { systemClock } from '../../../lib/core/clock.ts';
import { Batch } from '../../../lib/engine/calls/batch.ts';
import type { Call } from '../../../lib/engine/calls/call.ts';
import { InvocationScope, type InvocationScopeOptions } from '../../../lib/engine/calls/invocation-scope.ts';
import type { Host } from '../../../lib/io/aws/host.ts';
import { resolveSettings } from '../../../lib/core/spec/settings.ts';
import { Permit, PERMIT_MS, type Gate } from '../../../lib/engine/state/gate.ts';

test('calls that waited for a permit do not start once those before them have used it up', async () => {
  let [now, epoch, started] = [PERMIT_MS, 1, 0];
  const host = { clock: { ...systemClock, now: () => now }, stateTable: 'state' } as Host;
  const snapshot = () => ({ control: { state: 'deployed', epoch }, at: now }) as const;
  const gate = { read: async () => snapshot() } as Gate;
  const hog = (call: Call) => {
    started++;
    now += PERMIT_MS * 0.6;
    epoch = 2;
    call.finish(undefined);
  };
  const scope = new InvocationScope({
    host,
    invocation: { deadline: Infinity, signal: new AbortController().signal },
    lease: new Permit(host, gate, { ...snapshot(), at: 0 }, () => true),
    revision: { spec: { source: { table: 'source' }, settings: resolveSettings('module', {}) } },
    handlers: { run: hog },
    wakeups: () => undefined,
  } as unknown as InvocationScopeOptions);

  const outcomes = await Promise.all(
    ['a', 'b', 'c', 'd'].map((id) =>
      new Batch(scope).call({ kind: 'change', eventId: id, source: 'source', id, time: 0 }),
    ),
  );
  scope.end();
  expect(outcomes.map(({ kind }) => kind)).toEqual(['done', 'done', 'interrupted', 'interrupted']);
  expect(started).toBe(2);
});
