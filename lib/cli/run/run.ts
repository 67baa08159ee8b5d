import { formatFinding } from '../../tooling/check/check.ts';
import { readDocuments } from '../../tooling/data/documents.ts';
import { loadEntry } from '../../tooling/load/entry.ts';
import { UserError } from '../../core/errors.ts';
import { bind, checkOverrides } from '../../local/dev/bindings.ts';
import { RefusingServer } from '../../local/dev/refusing-server.ts';
import { needsOf } from '../../local/dev/inferred-bindings.ts';
import { SOURCE } from '../../local/simulator/prepare.ts';
import type { SimulatedTable } from '../../local/simulator/simulated-table.ts';
import { simulate, type Simulation } from '../../local/simulator/simulation.ts';
import type { Pairs } from '../arguments.ts';
import { counted, digits, hanging, span } from '../format.ts';
import { INTERRUPTED, onInterrupt } from '../interruption.ts';
import { overridesFrom, type BindingOptions } from '../overrides.ts';
import { withProgress } from '../progress.ts';
import { print, printJson, warn } from '../terminal.ts';
import { ChangeTracker } from './changes.ts';
import { describe, type Report } from './report.ts';

export interface RunOptions extends BindingOptions {
  readonly data: string;
  readonly key?: Pairs;
  readonly table?: Pairs;
  readonly advance?: number;
  readonly limit: number;
  readonly json?: boolean;
}

export async function run(file: string, options: RunOptions): Promise<void> {
  const stray = [...(options.key?.keys() ?? [])].find((name) => name !== SOURCE && !options.table?.has(name));
  if (stray) throw new UserError(`--key names the table ${stray}, and no --table ${stray}=DOCS fills it.`);
  const overrides = overridesFrom(options);
  const needs = await needsOf(loadEntry(file), options.function);

  using refusingServer = await RefusingServer.start();
  const { bindings, notes } = bind(needs, overrides, refusingServer);
  await using sim = await simulate({ entry: file, function: options.function, bindings });
  checkOverrides([needs], overrides);
  using _ = onInterrupt(() => {
    // This removes the module's bundle at once, and the rest of the simulation ends with the process.
    sim.fn.close();
    process.exit(INTERRUPTED);
  });
  for (const line of [...sim.warnings.map(formatFinding), ...notes]) warn(line);

  const tables = Object.entries(bindings).flatMap(([name, binding]) =>
    'table' in binding ? [[name, sim.table(binding.table).name] as const] : [],
  );
  const report = { ...(await trial(sim, options)), bindings: Object.fromEntries(tables) };
  if (options.json) printJson(report);
  else print(describe(report, options.limit).join('\n'));
  if (report.failures.length > 0) process.exitCode = 1;
}

async function trial(sim: Simulation, options: RunOptions): Promise<Omit<Report, 'bindings'>> {
  const { data, key, table = new Map<string, string>(), advance } = options;
  for (const [name, file] of table) await loadOther(sim.table(name), name, file, key?.get(name));
  const changes = new ChangeTracker(sim.aws.dynamodb, sim.tableNames());
  await deploy(sim);

  // The function sees no document before all are there, as it may read one while it handles another.
  const mapping = sim.fn.mapping!;
  mapping.enabled = false;
  const documents = await load(sim.source, data, key?.get(SOURCE));
  mapping.enabled = true;
  await withProgress(
    () => `Handling: ${counted(mapping.backlog, 'change')} to go`,
    () => sim.settle(),
  );
  if (advance !== undefined) {
    const fired = (): string => digits(sim.recording.metrics.TimersFired ?? 0);
    await withProgress(
      () => `Advancing ${span(advance)}: ${fired()} timers fired`,
      () => sim.advance(advance),
    );
  }
  return {
    documents,
    timersFired: (await sim.metrics()).TimersFired ?? 0,
    now: await sim.now(),
    changes: changes.list(),
    logs: await sim.logs(),
    timers: await sim.timers(),
    failures: await sim.failures(),
  };
}

async function deploy(sim: Simulation): Promise<void> {
  try {
    await withProgress(
      () => 'Deploying',
      () => sim.deploy(),
    );
  } catch (error) {
    for (const line of await sim.logs()) warn(hanging(line));
    throw error;
  }
  await sim.settle();
}

function load(table: SimulatedTable, file: string, key: string | undefined): Promise<number> {
  let count = 0;
  return withProgress(
    () => `Loading ${file}: ${counted(count, 'document')}`,
    async () => {
      for await (const { id, doc } of readDocuments(file, { key })) {
        await table.put(id, doc);
        count++;
      }
      return count;
    },
  );
}

function loadOther(table: SimulatedTable, name: string, file: string, key?: string): Promise<number> {
  return load(table, file, key).catch((error: unknown) => {
    throw error instanceof UserError
      ? new UserError(error.message.replace('with --key', () => `with --key ${name}=FIELD`))
      : error;
  });
}
