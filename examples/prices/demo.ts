// `npm start`: the price example on the simulator.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { simulate } from 'tablewake/testing';
import { startPriceApi } from './api.ts';

const HOUR = 3_600_000;
const entry = fileURLToPath(new URL('enrich.js', import.meta.url));
const api = await startPriceApi();
const sim = await simulate({
  entry,
  bindings: {
    api: { url: api.url },
    cache: { table: 'cache', access: 'rw' },
    valued: { table: 'valued', access: 'rw' },
  },
});

const show = (label: string, text: string): void => console.log(`   ${label.padEnd(7)} ${text}`);
let linesShown = 0;

async function showLogs(): Promise<void> {
  for (const line of (await sim.logs()).slice(linesShown)) show('log', line);
  linesShown = (await sim.logs()).length;
}

async function showTrade(id: string): Promise<void> {
  await sim.settle();
  const trade = await sim.table<Record<string, string | number>>('valued').get(id);
  show(
    id,
    trade
      ? `${trade['quantity']} ${trade['symbol']} at ${trade['price']} = ${trade['value']}`
      : 'waiting in the stream',
  );
}

async function trade(id: string, symbol: string, quantity: number): Promise<void> {
  await sim.source.put(id, { symbol, quantity });
  await showTrade(id);
}

console.log('examples/prices/enrich.js on an embedded DynamoDB, with a virtual clock\n');

console.log('1. Deploy. The gate opens once OnDeploy has cached the prices.');
await sim.deploy();
await showLogs();
show('cache', JSON.stringify(await sim.table('cache').get('prices')));
show('state', (await sim.status()).state);

console.log('2. Trades are enriched as they are written.');
await trade('t1', 'ACME', 3);
await trade('t2', 'GLOBEX', 10);

console.log('3. A day later, the timer refreshes the prices.');
api.prices = { ACME: 104, GLOBEX: 38 };
await sim.advance(24 * HOUR);
await showLogs();
await trade('t3', 'ACME', 3);

console.log('4. Pause for two hours, then resume. Nothing is lost.');
await sim.pause();
await trade('t4', 'GLOBEX', 5);
await sim.advance(2 * HOUR);
await sim.resume();
await showLogs();
await showTrade('t4');

console.log('5. A broken revision is refused, and the old one carries on.');
const broken = readFileSync(entry, 'utf8').replace('/closing-prices', '/closing-prizes');
await sim.update({ script: broken }).catch((error: Error) => show('refused', error.message.split('\n')[0]!));
show('state', (await sim.status()).state);
await trade('t5', 'ACME', 1);

await sim.close();
api.close();
