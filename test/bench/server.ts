// The loopback AWS and webhook, as a process of its own. The benchmark steers it by messages.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Item } from '../../lib/core/items/item.ts';
import { Store } from './store.ts';

const AWS_LATENCY_MS = 5;
const WEBHOOK_LATENCY_MS = 50;

export type ServerCommand = { seed: Record<string, Item[]> } | { reset: Record<string, Item[]> } | 'report';

let store = new Store();
let seed: Record<string, Item[]> = {};
let requests = 0;

function respond(url: string, target: unknown, body: string): object {
  if (typeof target === 'string') return store.handle(target.split('.')[1]!, JSON.parse(body));
  if (url.startsWith('/hook')) store.effects.push(JSON.stringify(JSON.parse(body)));
  const [, name] = /^\/schedules\/(order-.*)/.exec(url) ?? [];
  if (name) {
    const { ScheduleExpression, Target } = JSON.parse(body);
    store.effects.push(`${name} ${Date.parse(`${ScheduleExpression.slice(3, -1)}Z`)} ${Target.Input}`);
  }
  return {};
}

const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
  const chunks: Buffer[] = [];
  request.on('data', (chunk: Buffer) => chunks.push(chunk));
  request.on('end', () => {
    requests++;
    const latency = request.url!.startsWith('/hook') ? WEBHOOK_LATENCY_MS : AWS_LATENCY_MS;
    setTimeout(() => response.setHeader('content-type', 'application/json').end(answer), latency);
    const answer = JSON.stringify(
      respond(request.url!, request.headers['x-amz-target'], Buffer.concat(chunks).toString()),
    );
  });
});

process.on('message', (command: ServerCommand) => {
  if (command === 'report') return process.send!({ requests, output: store.output() });
  if ('seed' in command) seed = command.seed;
  else {
    store = new Store();
    for (const [table, items] of [...Object.entries(seed), ...Object.entries(command.reset)])
      for (const item of items) store.put(table, item);
    requests = 0;
  }
  return process.send!({});
});
process.on('disconnect', () => process.exit());
server.listen({ port: 0, host: '127.0.0.1', backlog: 4096 }, () =>
  process.send!(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
);
