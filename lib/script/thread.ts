// The entry point of a script's thread.
import { performance } from 'node:perf_hooks';
import { parentPort, workerData } from 'node:worker_threads';
import { describeThrown } from '../calls/thrown.ts';
import type { Item } from '../items/item.ts';
import { blockingOperations } from './blocking.ts';
import type { FromThread, ThreadData, ToThread, Trial, Wave } from './messages.ts';
import { Realm } from './realm.ts';
import { TrialOperations } from './trial.ts';

/** A wave returns what it has after this long, so that its reads and writes get under way. */
const SLICE_MS = 20;
const REMEMBER_FROM_LENGTH = 1000;

const parent = parentPort!;
const data = workerData as ThreadData;
const send = (message: FromThread): void => parent.postMessage(message);
const realm = new Realm(data.script, data.revision);

/** The large items of the last wave. Getting the same object again keeps its compiled copy. */
let remembered = new Map<string, { json: string; item: Item | null }>();

function tryOut({ calls, known: sent }: Wave): Trial[] {
  const [earlier, known] = [remembered, new Map<string, Item | null>()];
  remembered = new Map();
  for (const [slot, json] of sent) {
    const item =
      earlier.get(slot)?.json === json ? earlier.get(slot)!.item : (JSON.parse(json) as Item | null);
    if (json.length >= REMEMBER_FROM_LENGTH) remembered.set(slot, { json, item });
    known.set(slot, item);
  }
  const trials: Trial[] = [];
  const until = performance.now() + SLICE_MS;
  for (const { trigger, fresh } of calls) {
    const operations = new TrialOperations(known, fresh, trigger, data.revision.spec.source.table);
    trials.push(operations.end(realm.call(trigger, operations)));
    if (performance.now() > until) break;
  }
  return trials;
}

parent.on('message', (message: ToThread) => {
  realm.skew = message.skew;
  if ('run' in message) send({ ended: realm.call(message.run, blockingOperations(parent, data)) ?? null });
  else send({ trials: JSON.stringify(tryOut(JSON.parse(message.wave) as Wave)) });
});

try {
  send({ loaded: realm.load() });
} catch (error) {
  send({ loaded: describeThrown(error) });
}
