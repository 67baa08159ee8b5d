import { systemClock } from '../lib/clock.ts';
import { ModuleHandlers } from '../lib/module/handlers.ts';
import { workerLambdas } from './workers.ts';

export function moduleLambdas(load: () => Promise<{ default?: unknown }>): ReturnType<typeof workerLambdas> {
  return workerLambdas(
    (revision) => new ModuleHandlers(async () => (await load()).default, revision, systemClock),
  );
}
