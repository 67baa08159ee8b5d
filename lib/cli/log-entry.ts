import type { LogEntry } from '../core/telemetry.ts';
import { errorLine, hanging } from './format.ts';

/** A log entry without its time. A handler's own lines are shown whole. */
export function entryText({ level, source, message, handler, id, error, stack, cause }: LogEntry): string {
  const subject = id === undefined ? '' : ` ${id}`;
  if (source === 'handler' && handler) return hanging(`${handler}${subject}: ${message}`);
  const detail = error === undefined ? cause : errorLine({ error, stack });
  const lead = level === 'INFO' ? '' : `${level} `;
  return hanging(`${lead}${message}${subject && ` for${subject}`}${detail ? `: ${detail}` : ''}`);
}
