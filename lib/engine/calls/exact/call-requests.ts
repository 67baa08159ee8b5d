import { Buffer } from 'node:buffer';
import { HttpError } from '../../../core/errors.ts';
import { digest } from '../../../core/items/content.ts';
import type { HttpRequest, HttpResponse } from '../../../io/http/request.ts';
import type { CallCommits } from './call-commits.ts';
import type { CallParts } from './call-parts.ts';

/** The outcome of a request as the journal keeps it. The body is base64. */
type HttpAnswer = (Omit<HttpResponse, 'body'> & { readonly body: string }) | { readonly error: string };

/** Sends a request once the call's earlier effects are stored. One that an earlier run has sent does not leave again. */
export async function requestOnce(
  { batch, direct, journal }: CallParts,
  commits: CallCommits,
  binding: string,
  request: HttpRequest,
): Promise<HttpResponse> {
  const name = { operation: 'http', target: binding, key: digestOf(request) } as const;
  const earlier = journal.take(name, batch.runsScript);
  if (earlier) {
    journal.repeat(earlier);
    return responseOf(earlier.answer as HttpAnswer);
  }
  await commits.commit(false);
  const answer = await commits.inactive(answerOf(direct.http(binding, request)));
  batch.lastHttpAnswer = batch.scope.tables.moment();
  await commits.whenFree(() => journal.record({ ...name, answer }));
  return responseOf(answer);
}

function digestOf({ body, ...request }: HttpRequest): string {
  return digest(JSON.stringify(request) + Buffer.from(body ?? '').toString('base64'));
}

async function answerOf(sent: Promise<HttpResponse>): Promise<HttpAnswer> {
  try {
    const response = await sent;
    return { ...response, body: Buffer.from(response.body).toString('base64') };
  } catch (error) {
    if (error instanceof HttpError) return { error: error.message };
    throw error;
  }
}

function responseOf(answer: HttpAnswer): HttpResponse {
  if ('error' in answer) throw new HttpError(answer.error);
  return { ...answer, body: new Uint8Array(Buffer.from(answer.body, 'base64')) };
}
