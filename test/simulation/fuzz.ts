import { parseArgs } from 'node:util';
import { runExactSeed } from './exact/run.ts';
import { runSeed } from './run.ts';

process.env['AWS_EC2_METADATA_DISABLED'] = 'true';

const { values } = parseArgs({
  options: {
    /** Runs the seeds that check totals, in place of those that check delivery. */
    exact: { type: 'boolean', default: false },
    count: { type: 'string', default: '1000' },
    first: { type: 'string', default: '1' },
    /** Runs each seed this often, since requests may interleave differently. */
    repeat: { type: 'string', default: '1' },
    /** Prints all that happened in a failing seed. */
    story: { type: 'boolean', default: false },
    bail: { type: 'boolean', default: false },
  },
});
const [count, first, repeat] = [Number(values.count), Number(values.first), Number(values.repeat)];
if (![count, first, repeat].every((value) => Number.isInteger(value) && value > 0)) {
  console.error('--count, --first and --repeat take whole numbers above 0.');
  process.exit(2);
}

const run = values.exact ? runExactSeed : runSeed;
const command = values.exact ? 'npm run fuzz -- --exact' : 'npm run fuzz --';

let [runs, failed, calls] = [0, 0, 0];
const summary = (): string => {
  const { user, system } = process.cpuUsage();
  const times = `${process.uptime().toFixed(0)} s, ${((user + system) / 1e6).toFixed(0)} s of CPU`;
  return `${runs} runs, ${calls} calls, ${failed} failed (${times})`;
};

while (runs < count * repeat && !(values.bail && failed > 0)) {
  const seed = first + Math.floor(runs++ / repeat);
  const model = await run(seed);
  calls += model.calls;
  if (model.violations.length > 0) {
    failed++;
    if (values.story) console.log(model.story.join('\n'));
    console.log(`Seed ${seed}: ${model.violations[0]}`);
    console.log(`  Replay it: ${command} --first ${seed} --count 1 --repeat 20 --bail --story`);
  }
  if (runs % 25 === 0 && runs < count * repeat) console.log(summary());
}
console.log(summary());
process.exitCode = failed > 0 ? 1 : 0;
