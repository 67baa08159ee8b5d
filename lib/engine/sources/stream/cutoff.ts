import { SECOND } from '../../../core/clock.ts';
import type { ControlSnapshot } from '../../state/gate.ts';

/** A function's feed starts this long before its deploy, as record times are rounded down and clocks differ. */
export const CUTOFF_MARGIN_MS = 5 * SECOND;

/**
 * The time before which stream records are dropped unhandled.
 *
 * An undeployed function has no cutoff yet, so it may drop only the records that no deploy could want. The
 * earliest such deploy is the one under way, or else one that began just after the control row was read.
 */
export function cutoffOf({ control, at }: ControlSnapshot): number {
  if (control.state !== 'undeployed') return control.cutoff ?? 0;
  const earliestDeploy = control.operation?.startedAt ?? at;
  return earliestDeploy - 2 * CUTOFF_MARGIN_MS;
}
