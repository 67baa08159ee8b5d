import { handleCatchUp } from '../sources/catch-up/catch-up.ts';
import { handleOnDeploy } from './on-deploy.ts';
import { handleStream } from '../sources/stream/stream.ts';
import { handleWake } from '../sources/timers/wake.ts';

/** What each of a function's four worker Lambdas does with its event. */
export const workerRoles = {
  onDeploy: handleOnDeploy,
  stream: handleStream,
  timer: handleWake,
  catchUp: handleCatchUp,
};

export type WorkerRole = keyof typeof workerRoles;
export const ROLES = Object.keys(workerRoles) as WorkerRole[];
