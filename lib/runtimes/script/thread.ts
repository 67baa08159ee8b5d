// The entry point of a script's thread. `ScriptThread` is the other end.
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
  const rounds = new RoundRunner(realm, (runs, last) => send({ kind: 'runs', runs, last }));
  parent.on('message', (job: ToThread) => {
    realm.skew = job.skew;
    if (job.kind === 'round') return rounds.run(job.round);
    const thrown = realm.call(job.trigger, blockingOperations(send, data));
    send({ kind: 'ended', thrown });
  });
  try {
    send({ kind: 'loaded', result: realm.load() });
  } catch (error) {
    send({ kind: 'loaded', result: serializeError(error) });
  }
});
