import { expect, test } from 'vitest';
import type { Call } from '../../../lib/engine/calls/call.ts';
import { Shift, type ShiftOptions } from '../../../lib/engine/calls/invocation-scope.ts';
import type { Host } from '../../../lib/io/aws/host.ts';
import { resolveSettings } from '../../../lib/core/spec/settings.ts';
import { Permit, PERMIT_MS, type Gate } from '../../../lib/engine/state/gate.ts';

test('calls that waited for a permit do not start once those before them have used it up', async () => {
  let [now, opening, started] = [PERMIT_MS, 1, 0];
  const host = { clock: { now: () => now }, stateTable: 'state' } as Host;
  const reading = () => ({ control: { state: 'deployed', opening }, at: now }) as const;
  const gate = { read: async () => reading() } as Gate;
  const hog = (call: Call) => {
    started++;
    now += PERMIT_MS * 0.6;
    opening = 2;
    call.finish(undefined);
  };
  const shift = new Shift({
    host,
    invocation: { deadline: Infinity, signal: new AbortController().signal },
    licence: new Permit(host, gate, { ...reading(), at: 0 }, () => true),
    revision: { spec: { source: { table: 'source' }, settings: resolveSettings('module', {}) } },
    handlers: { run: hog },
    alarms: () => undefined,
  } as unknown as ShiftOptions);

  const outcomes = await Promise.all(
    ['a', 'b', 'c', 'd'].map((id) => shift.call({ kind: 'change', eventId: id, id, time: 0 })),
  );
  shift.end();
  expect(outcomes.map(({ kind }) => kind)).toEqual(['done', 'done', 'interrupted', 'interrupted']);
  expect(started).toBe(2);
});
