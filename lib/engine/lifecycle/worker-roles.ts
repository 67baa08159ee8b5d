import { handleCatchUp } from '../sources/catch-up/catch-up-lambda.ts';
import { handleOnDeploy } from './on-deploy-lambda.ts';
import { handleStream } from '../sources/stream/stream-lambda.ts';
import { handleWakeup } from '../sources/timers/timer-lambda.ts';

/** What each of a function's four worker Lambdas does with its event. */
export const workerRoles = {
  onDeploy: handleOnDeploy,
  stream: handleStream,
  timer: handleWakeup,
  catchUp: handleCatchUp,
};

export type WorkerRole = keyof typeof workerRoles;
export const ROLES = Object.keys(workerRoles) as WorkerRole[];
