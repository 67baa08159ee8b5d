import { formatFinding } from '../../tooling/check/check.ts';
import { readDocuments, type DocumentOptions } from '../../tooling/data/documents.ts';
import { loadEntry } from '../../tooling/load/entry.ts';
import { UserError } from '../../core/errors.ts';
import { bind, checkOverrides } from '../../local/dev/bindings.ts';
import { RefusingServer } from '../../local/dev/refusing-server.ts';
import { inferBindings } from '../../local/dev/inferred-bindings.ts';
import { prepare } from '../../local/simulator/prepare.ts';
import { LocalSecrets } from '../../local/simulator/secrets.ts';
import type { SimulatedTable } from '../../local/simulator/simulated-table.ts';
import { startSimulation, type Simulation } from '../../local/simulator/simulation.ts';
import { boundTables, SOURCE } from '../../local/simulator/table-names.ts';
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
  refuseUnusedKey(options);
  const overrides = overridesFrom(options);
  const entry = loadEntry(file);
  const secrets = new LocalSecrets();
  const inferred = await inferBindings(entry, { function: options.function, source: SOURCE }, secrets);

  using refusingServer = await RefusingServer.start();
  const { bindings, notes } = bind(inferred, { overrides, refusingServer, secrets });
  await using sim = await startSimulation(prepare({ entry, function: options.function, bindings, secrets }));
  checkOverrides([inferred], overrides);
  using _ = onInterrupt(() => {
    // This removes the module's bundle at once, and the rest of the simulation ends with the process.
    sim.fn.close();
    process.exit(INTERRUPTED);
  });
  for (const line of [...sim.warnings.map(formatFinding), ...notes]) warn(line);

  const outcome = await runOnDocuments(sim, options);
  const report = { ...outcome, bindings: boundTables(bindings) };
  if (options.json) printJson(report);
  else print(describe(report, options.limit).join('\n'));
  if (report.failures.length > 0) process.exitCode = 1;
}

function refuseUnusedKey({ key, table }: RunOptions): void {
  const unused = [...(key?.keys() ?? [])].find((name) => name !== SOURCE && !table?.has(name));
  if (unused) throw new UserError(`--key names the table ${unused}, and no --table ${unused}=DOCS fills it.`);
}

async function runOnDocuments(sim: Simulation, options: RunOptions): Promise<Omit<Report, 'bindings'>> {
  for (const [name, file] of options.table ?? [])
    await load(sim.table(name), file, { key: options.key?.get(name), keyOption: `--key ${name}=FIELD` });
  const changes = new ChangeTracker(sim.aws.dynamodb, sim.tableNames());
  await deploy(sim);
  const documents = await loadAndHandle(sim, options);
  if (options.advance !== undefined) await advance(sim, options.advance);

  const metrics = await sim.metrics();
  return {
    documents,
    timersFired: metrics.TimersFired ?? 0,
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

/** Fills the source, lets the function handle every change, and returns the number of documents. */
async function loadAndHandle(sim: Simulation, { data, key }: RunOptions): Promise<number> {
  // The deploy has created the mapping.
  const mapping = sim.fn.mapping!;
  // The function sees no document before all are there, because it may read one while it handles another.
  mapping.enabled = false;
  const documents = await load(sim.source, data, { key: key?.get(SOURCE) });
  mapping.enabled = true;
  await withProgress(
    () => `Handling: ${counted(mapping.backlog, 'change')} to go`,
    () => sim.settle(),
  );
  return documents;
}

function advance(sim: Simulation, ms: number): Promise<void> {
  return withProgress(
    () => `Advancing ${span(ms)}: ${digits(sim.recording.metrics.TimersFired ?? 0)} timers fired`,
    () => sim.advance(ms),
  );
}

function load(table: SimulatedTable, file: string, options: DocumentOptions): Promise<number> {
  let count = 0;
  return withProgress(
    () => `Loading ${file}: ${counted(count, 'document')}`,
    async () => {
      for await (const { id, doc } of readDocuments(file, options)) {
        await table.put(id, doc);
        count++;
      }
      return count;
    },
  );
}
