// The entry point of a script's thread.
import { parentPort } from 'node:worker_threads';
import { describeThrown } from '../../core/serialized-error.ts';
import { blockingOperations } from './blocking.ts';
import type { FromThread, ThreadData, ToThread } from './messages.ts';
import { Realm } from './realm.ts';
import { Trials } from './round-runner.ts';

const parent = parentPort!;
const send = (message: FromThread): void => parent.postMessage(message);

parent.once('message', (data: ThreadData) => {
  const realm = new Realm(data.script, data.revision);
  const trials = new Trials(realm, (trials, last) => send({ trials, last }));
  parent.on('message', (message: ToThread) => {
    realm.skew = message.skew;
    if ('run' in message) send({ ended: realm.call(message.run, blockingOperations(parent, data)) ?? null });
    else trials.run(message.wave);
  });
  try {
    send({ loaded: realm.load() });
  } catch (error) {
    send({ loaded: describeThrown(error) });
  }
});
