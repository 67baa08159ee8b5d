import type { SweepEvent } from '../lib/core/spec/request.ts';
import type { StepEvent } from '../lib/engine/lifecycle/step.ts';
import { handleStep } from '../lib/engine/lifecycle/control-lambda.ts';
import { createHost } from './host.ts';
import { lambda } from './middleware.ts';

const host = createHost();

export const handler = lambda(host.telemetry, (event: StepEvent | SweepEvent) => handleStep(host, event));
