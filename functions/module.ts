import { systemClock } from '../lib/clock.ts';
import { ModuleHandlers } from '../lib/module/handlers.ts';
import { workerLambdas } from './workers.ts';

export function moduleLambdas(load: () => Promise<{ default?: unknown }>): ReturnType<typeof workerLambdas> {
  // Only files loaded after this are mapped, and the user's module is loaded late.
  process.setSourceMapsEnabled(true);
  return workerLambdas(
    (revision) => new ModuleHandlers(async () => (await load()).default, revision, systemClock),
  );
}
