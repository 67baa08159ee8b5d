import type { LogEntry } from '../core/telemetry.ts';
import { errorLine, hanging } from './format.ts';

/** Formats a log entry, without its time. What a handler has logged is never shortened. */
export function entryText({ level, source, message, handler, id, error, stack, cause }: LogEntry): string {
  const subject = id === undefined ? '' : ` ${id}`;
  if (source === 'handler' && handler) return hanging(`${handler}${subject}: ${message}`);
  const detail = error === undefined ? cause : errorLine({ error, stack });
  const lead = level === 'INFO' ? '' : `${level} `;
  let text = `${lead}${message}`;
  if (subject) text += ` for${subject}`;
  if (detail) text += `: ${detail}`;
  return hanging(text);
}
