import { systemClock } from '../lib/core/clock.ts';
import { ignore } from '../lib/core/deferred.ts';
import { ModuleHandlers } from '../lib/runtimes/module/handlers.ts';
import { workerLambdas } from './workers.ts';

export function moduleLambdas(load: () => Promise<{ default?: unknown }>): ReturnType<typeof workerLambdas> {
  // Only files loaded after this are mapped, which spares the engine's.
  process.setSourceMapsEnabled(true);
  // It loads while the gate is being read. If it crashes, that is for the gate to report.
  const exported = load().then((module) => module.default);
  exported.catch(ignore);
  return workerLambdas((revision) => new ModuleHandlers(() => exported, revision, systemClock));
}
