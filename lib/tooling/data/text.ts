import { createReadStream, readFileSync } from 'node:fs';
import { TextDecoder } from 'node:util';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { UserError } from '../../core/errors.ts';

/** Reads a file's text. Line ends become LF, so that a function has the same revision on every system. */
export function readText(file: string): string {
  try {
    const bytes = readFileSync(file);
    return decoderFor(bytes).decode(bytes).replaceAll('\r\n', '\n');
  } catch (error) {
    throw explain(file, error);
  }
}

/** Reads a file's text in pieces, with its line ends as they are. */
export async function* streamText(file: string): AsyncIterable<string> {
  try {
    let decoder: TextDecoder | undefined;
    for await (const bytes of createReadStream(file) as AsyncIterable<Buffer>) {
      decoder ??= decoderFor(bytes);
      yield decoder.decode(bytes, { stream: true });
    }
    if (decoder) yield remainder(decoder);
  } catch (error) {
    throw explain(file, error);
  }
}

/** If the file ends within a character, this gives U+FFFD, so that the parser can report the line. */
function remainder(decoder: TextDecoder): string {
  try {
    return decoder.decode();
  } catch {
    return '\uFFFD';
  }
}

/** A byte order mark at the start chooses the encoding, which is otherwise UTF-8. */
function decoderFor(start: Uint8Array): TextDecoder {
  return new TextDecoder(getBOMEncoding(start) ?? 'utf-8', { fatal: true });
}

function explain(file: string, error: unknown): unknown {
  const { code, message } = error as NodeJS.ErrnoException;
  switch (code) {
    case undefined:
      return error;
    case 'ENOENT':
    case 'ENOTDIR':
      return new UserError(`${file} does not exist. A relative path starts from ${process.cwd()}.`);
    case 'EISDIR':
      return new UserError(`${file} is a folder. Name a file in it.`);
    case 'ERR_ENCODING_INVALID_ENCODED_DATA':
      return new UserError(`${file} is not UTF-8 text, or is cut off within a character. Save it as UTF-8.`);
    default:
      return new UserError(`${file} cannot be read: ${message}.`);
  }
}
