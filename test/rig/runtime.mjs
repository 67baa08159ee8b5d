// Lambda's Node runtime, in a thread: it loads a bundle as it was synthesised and calls its handler.
import { randomUUID } from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';
import threads from 'node:worker_threads';

const { parentPort, workerData } = threads;

function followVirtualClock(skew) {
  const { now } = Date;
  Date.now = () => now() + skew[0];
}

followVirtualClock(workerData.skew);
threads.setEnvironmentData('skew', workerData.skew);
threads.Worker = class extends threads.Worker {
  constructor(source, options) {
    const skew = `require('node:worker_threads').getEnvironmentData('skew')`;
    super(`(${followVirtualClock.toString()})(${skew});${source}`, options);
  }
};

// The engine's `clock.idle` sleeps on the virtual clock. Other waits are real.
const sleepers = [];
const { setTimeout } = timers;
timers.setTimeout = (ms, ...rest) => {
  if (!/at Object\.idle /.test(new Error().stack.split('\n')[2])) return setTimeout(ms, ...rest);
  parentPort.postMessage({ idle: ms });
  return new Promise((resolve) => sleepers.push(resolve));
};
syncBuiltinESMExports();

process.stdout.write = (line) => parentPort.postMessage({ line }) ?? true;

const loading = import(workerData.file);
loading.catch(() => {});

parentPort.on('message', async ({ woken, event, deadline }) => {
  if (woken) return sleepers.shift()();
  const fail = (name, { message, stack }) => parentPort.postMessage({ error: { name, message, stack } });
  const bundle = await loading.catch((error) => fail('Runtime.ImportModuleError', error));
  if (!bundle) return;
  const context = { awsRequestId: randomUUID(), getRemainingTimeInMillis: () => deadline - Date.now() };
  try {
    parentPort.postMessage({
      result: JSON.stringify((await bundle[workerData.handler](event, context)) ?? null),
    });
  } catch (error) {
    fail(error.name, error);
  }
});
