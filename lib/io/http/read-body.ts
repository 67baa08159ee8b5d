import type { IncomingMessage } from 'node:http';
import type { Readable, Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';

const DECOMPRESSORS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

/** No Content and Not Modified. */
const WITHOUT_BODY = new Set<number | undefined>([204, 304]);

/** Reads and decompresses a response's body. It fails as soon as the decompressed bytes pass `maxBytes`. */
export function readBody(message: IncomingMessage, method: string, maxBytes: number): Promise<Uint8Array> {
  return new Promise((resolve, reject) => {
    const stages = decompressors(message, method);
    const fail = (error: Error): void => {
      reject(error);
      for (const stream of [message, ...stages]) stream.destroy();
    };
    let output: Readable = message.on('error', fail);
    for (const stage of stages) output = output.pipe(stage).on('error', fail);

    const chunks: Buffer[] = [];
    let size = 0;
    output.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= maxBytes) chunks.push(chunk);
      else fail(new Error(`the response is larger than maxResponseSize, ${maxBytes} bytes`));
    });
    output.on('end', () => resolve(join(chunks, size)));
  });
}

function decompressors({ headers, statusCode }: IncomingMessage, method: string): Transform[] {
  const isEmpty = method === 'HEAD' || WITHOUT_BODY.has(statusCode) || headers['content-length'] === '0';
  const encoding = headers['content-encoding'];
  if (isEmpty || encoding === undefined) return [];
  // The header lists the codings in the order in which they were applied.
  const codings = encoding.toLowerCase().split(',').reverse();
  return codings.flatMap((coding) => DECOMPRESSORS.get(coding.trim())?.() ?? []);
}

/** Unlike `Buffer.concat`, this never returns a part of Node's shared pool, which holds other calls' data. */
function join(chunks: readonly Buffer[], size: number): Uint8Array {
  const bytes = new Uint8Array(size);
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}
