export { CUTOFF_MARGIN_MS } from './cutoff.ts';
