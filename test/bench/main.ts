// `npm run bench`. docs/performance.md has the method.
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { Arena, titleOf, type Figure, type Match } from './arena.ts';
import { contenders, type Contender } from './contenders.ts';
import { chart, DETAIL_HEADING, detailRows, ratioTable } from './report.ts';
import type { Workload } from './workloads.ts';

const { values: options } = parseArgs({
  options: {
    quick: { type: 'boolean' },
    json: { type: 'boolean' },
    /** A pattern for `workload batch`, such as "join 1000", or "local". */
    only: { type: 'string', default: '' },
    /** Contenders, with commas. */
    with: { type: 'string' },
    /** Where to write the chart. */
    chart: { type: 'string' },
  },
});

function match(workload: Workload, batch: number, more: Partial<Match> = {}): Match {
  const fitting = (Object.keys(contenders) as Contender[]).filter((name) =>
    (contenders[name] as Workload[]).includes(workload),
  );
  const headline = batch === 1000 && ['enrich', 'join', 'timer'].includes(workload);
  const rounds =
    batch === 1 ? 31 : headline ? 15 : more.large || workload === 'webhook' || batch > 1000 ? 5 : 9;
  const planned = {
    workload,
    batch,
    contenders: fitting,
    warmUpMs: batch === 1 ? 600 : batch === 100 ? 1500 : 2500,
    rounds,
    ...more,
  };
  return {
    ...planned,
    contenders: planned.contenders.filter((name) => options.with?.split(',').includes(name) ?? true),
  };
}

const quick = (['enrich', 'join'] as const).map((workload) =>
  match(workload, 1000, {
    contenders: ['script', 'module', 'powertools', 'hand-batched'],
    warmUpMs: 1500,
    rounds: 3,
  }),
);

const full = [
  ...contenders.powertools.flatMap((workload) => [
    ...[1, 100, 1000].map((batch) => match(workload, batch)),
    // A batch holds at most 6 MB.
    ...[1, 100].map((batch) => match(workload, batch, { large: true })),
  ]),
  match('enrich', 1, { cold: true, warmUpMs: 0, rounds: 15 }),
  match('backfill', 10_000),
  match('onDeploy', 10_000),
];

const wanted = (name: string) => new RegExp(options.only).test(name);
const print = (text: string) => options.json || console.log(text);
const arena = new Arena();
const results: Figure[][] = [];
try {
  print(DETAIL_HEADING);
  for (const each of (options.quick ? quick : full).filter((each) =>
    wanted(`${titleOf(each)} ${each.batch}`),
  )) {
    results.push(await arena.play(each));
    print(detailRows(results.at(-1)!));
  }
} finally {
  arena.close();
}
print(`\nTimes faster than each peer, as module / script:\n\n${ratioTable(results)}\n`);

if (options.chart)
  writeFileSync(
    options.chart,
    chart(results.filter(([first]) => ['enrich', 'join'].includes(first!.workload) && first!.batch === 1000)),
  );

if (options.json) {
  const brief = ({ workload, batch, contender, wallMs, cpuMs, requests }: Figure) => ({
    workload,
    batch,
    contender,
    wallMs,
    cpuMs,
    requests,
  });
  console.log(JSON.stringify(results.flat().map(brief)));
} else if (!options.quick && wanted('local')) {
  const { saveInDev, simulateAndDeploy, timerLateness } = await import('./local.ts');
  print(`simulate() and deploy(), ms: ${JSON.stringify(await simulateAndDeploy())}`);
  print(`A save in dev, ms: ${JSON.stringify(await saveInDev())}`);
  print(`Timer lateness, ms: ${JSON.stringify(await timerLateness())}`);
}
