import { readFileSync } from 'node:fs';
import { systemClock } from '../lib/clock.ts';
import { ScriptHandlers } from '../lib/script/handlers.ts';
import type { Script } from '../lib/script/messages.ts';
import { variable } from './host.ts';
import { workerLambdas } from './workers.ts';

export function scriptLambdas(script: Script, threadFile: URL): ReturnType<typeof workerLambdas> {
  const options = {
    script,
    clock: systemClock,
    threadSource: readFileSync(threadFile, 'utf8'),
    memoryMb: Number(variable('AWS_LAMBDA_FUNCTION_MEMORY_SIZE')),
  };
  return workerLambdas((revision) => new ScriptHandlers({ ...options, revision }));
}
