// The entry point of a script's thread.
import { parentPort } from 'node:worker_threads';
import { serializeError } from '../../core/serialized-error.ts';
import { blockingOperations } from './blocking.ts';
import type { FromThread, ThreadData, ToThread } from './messages.ts';
import { Realm } from './realm.ts';
import { RoundRunner } from './round-runner.ts';

const parent = parentPort!;
const send = (message: FromThread): void => parent.postMessage(message);

parent.once('message', (data: ThreadData) => {
  const realm = new Realm(data.script, data.revision);
  const runs = new RoundRunner(realm, (runs, last) => send({ runs, last }));
  parent.on('message', (message: ToThread) => {
    realm.skew = message.skew;
    if ('run' in message) send({ ended: realm.call(message.run, blockingOperations(parent, data)) ?? null });
    else runs.run(message.round);
  });
  try {
    send({ loaded: realm.load() });
  } catch (error) {
    send({ loaded: serializeError(error) });
  }
});
