import type { Code } from '../lib/engine/calls/handlers.ts';
import { VARIABLES } from '../lib/core/spec/deployment.ts';
import { Worker } from '../lib/engine/calls/worker.ts';
import { ROLES, workerRoles, type WorkerRole } from '../lib/engine/lifecycle/worker-roles.ts';
import { createHost, variable } from './host.ts';
import { lambda, type Handler } from './middleware.ts';

/** The four Lambdas that run a function's handlers. They share one bundle, whose entry point calls this. */
export function workerLambdas(handlers: Code['handlers']): Record<WorkerRole, Handler<never, unknown>> {
  const host = createHost();
  const worker = new Worker(host, { id: variable(VARIABLES.code), handlers });
  const entries = ROLES.map((role) => [
    role,
    lambda<never, unknown>(host.telemetry, (event, invocation) =>
      workerRoles[role](worker, event, invocation),
    ),
  ]);
  return Object.fromEntries(entries) as Record<WorkerRole, Handler<never, unknown>>;
}
