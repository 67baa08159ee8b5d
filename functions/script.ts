import { readFileSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { systemClock } from '../lib/core/clock.ts';
import { ScriptHandlers } from '../lib/runtimes/script/handlers.ts';
import type { ScriptSource } from '../lib/runtimes/script/messages.ts';
import { Spawner } from '../lib/runtimes/script/spawner.ts';
import { variable } from './host.ts';
import { workerLambdas } from './workers.ts';

export function scriptLambdas(script: ScriptSource, threadFile: URL): ReturnType<typeof workerLambdas> {
  // Lambda sizes the heap by these flags, which would override each thread's own limits. This thread has its heap.
  setFlagsFromString('--max-old-space-size=0 --max-semi-space-size=0');
  const memoryMb = Number(variable('AWS_LAMBDA_FUNCTION_MEMORY_SIZE'));
  const spawner = new Spawner(readFileSync(threadFile, 'utf8'), memoryMb).prepare();
  return workerLambdas((revision) => new ScriptHandlers({ script, revision, clock: systemClock, spawner }));
}
