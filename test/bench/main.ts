// `npm run bench`. docs/performance.md has the method.
import { parseArgs } from 'node:util';
import { Arena, type Figure, type Match } from './arena.ts';
import { contenders, type Contender } from './contenders.ts';
import type { Workload } from './workloads.ts';

const { values: options } = parseArgs({
  options: {
    quick: { type: 'boolean' },
    json: { type: 'boolean' },
    /** A pattern for `workload batch`, such as "join 1000". */
    only: { type: 'string', default: '' },
    /** Contenders, with commas. */
    with: { type: 'string' },
  },
});

function match(workload: Workload, batch: number, more: Partial<Match> = {}): Match {
  const fitting = (Object.keys(contenders) as Contender[]).filter((name) =>
    (contenders[name] as Workload[]).includes(workload),
  );
  const rounds = batch === 1 ? 61 : batch === 100 ? 15 : 7;
  const planned = {
    workload,
    batch,
    contenders: fitting,
    warmUpMs: batch === 1 ? 1000 : 2500,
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
    warmUpMs: 1800,
    rounds: 5,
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

const arena = new Arena();
const figures: Figure[] = [];
try {
  for (const each of options.quick ? quick : full) {
    if (
      !new RegExp(options.only).test(
        `${each.workload}${each.large ? '-50kb' : ''}${each.cold ? '-cold' : ''} ${each.batch}`,
      )
    )
      continue;
    const result = await arena.play(each);
    figures.push(...result);
    if (!options.json) console.table(result);
  }
} finally {
  arena.close();
}
if (options.json)
  console.log(
    JSON.stringify(
      figures.map(({ workload, batch, contender, wallMs, cpuMs, requests }) => ({
        workload,
        batch,
        contender,
        wallMs,
        cpuMs,
        requests,
      })),
    ),
  );
