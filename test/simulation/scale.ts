import { withoutFlow } from '../support/clock.ts';
import { busyDay, quietDay } from './costs.ts';
import { backfill, timerBurst, timerLateness } from './loads.ts';

process.env['AWS_EC2_METADATA_DISABLED'] = 'true';

const SIZES = [10_000, 100_000];

function show(label: string, result: object, good = true): void {
  const rounded = (_key: string, value: unknown) =>
    typeof value === 'number' ? Number(value.toFixed(1)) : value;
  console.log(`${label}${good ? '' : ' FAILED'}: ${JSON.stringify(result, rounded)}`);
  if (!good) process.exitCode = 1;
}

const runs: Record<string, () => Promise<void>> = {
  async lateness() {
    for (const flows of [false, true]) {
      const result = await (flows ? timerLateness(1000, 1) : withoutFlow(() => timerLateness(1000, 1)));
      const label = `lateness ${flows ? 'with' : 'without'} processing time`;
      show(label, result, result.fired === result.timers && result.minMs >= 0);
    }
  },
  async costs() {
    show('idle day', await withoutFlow(() => quietDay(false)));
    show('one daily timer', await withoutFlow(() => quietDay(true)));
    show('a million timers a day', await withoutFlow(() => busyDay()));
  },
  async backfill() {
    for (const size of SIZES) {
      const result = await backfill(size);
      show('backfill', result, result.equal);
    }
  },
  async timers() {
    for (const size of SIZES) {
      const result = await withoutFlow(() => timerBurst(size));
      show('timers', result, result.fired === size && result.early + result.left === 0);
    }
  },
};

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(runs);
if (names.every((name) => Object.hasOwn(runs, name))) for (const name of names) await runs[name]!();
else {
  console.error(`Usage: npm run scale -- [${Object.keys(runs).join('] [')}]`);
  process.exitCode = 2;
}
