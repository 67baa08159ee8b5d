import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** Writes a file that lasts for one test. */
export function fileOf(name: string, content: string | Uint8Array) {
  const folder = mkdtempSync(join(tmpdir(), 'tablewake-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, name), content);
  return join(folder, name);
}

/** The ways in which editors save the same text. */
export const savedAs = Object.entries({
  'UTF-8': (text: string) => text,
  'UTF-8 with a BOM and CRLF': (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n')}`,
  'UTF-16LE': (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
  'UTF-16BE': (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
});
