import type { Clock } from '../../core/clock.ts';
import type { CallHandle } from '../../engine/calls/handlers.ts';

/** The part of a call that a module needs. It is small so that local mode can supply it in another thread. */
export type ModuleCall = Pick<CallHandle, 'trigger' | 'operations' | 'signal' | 'finish'>;

export type ModuleClock = Pick<Clock, 'now'>;
