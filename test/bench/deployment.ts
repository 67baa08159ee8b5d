import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Item } from '../../lib/core/items/item.ts';
import { resolveSettings } from '../../lib/core/spec/settings.ts';
import type { BindingSpecs, CodeTraits, FunctionSpec, Runtime } from '../../lib/core/spec/spec.ts';
import type { StoredControl } from '../../lib/engine/state/control.ts';
import { row } from '../../lib/engine/state/rows.ts';
import { codeTraits } from '../../lib/tooling/traits/traits.ts';
import { moduleEntry } from './contenders.ts';
import { scripts, type Workload } from './workloads.ts';

export const CODE = 'bench';
export const SEGMENTS = [0, 1, 2, 3];
const SINCE = Date.now();

/** The spec of a workload, with the traits that the construct would find in its code. */
export function specOf(runtime: Runtime, workload: Workload, endpoint: string): FunctionSpec {
  const table = (name: string, access: 'r' | 'rw') => ({ kind: 'table', table: name, access }) as const;
  const bindings: BindingSpecs = {
    lookup: table('lookup', 'r'),
    output: table('output', 'rw'),
    hook: { kind: 'url', url: `${endpoint}/hook` },
    ...(runtime === 'script' && { source: table('source', 'rw') }),
  };
  return {
    name: 'bench',
    code: CODE,
    source: { table: 'source', streamArn: 'stream' },
    bindings,
    settings: resolveSettings(runtime, {}),
    traits: traitsOf(runtime, workload, bindings),
  };
}

function traitsOf(runtime: Runtime, workload: Workload, bindings: BindingSpecs): CodeTraits {
  const tables = { bindings, sourceTable: 'source' };
  if (runtime === 'script')
    return codeTraits({ code: { kind: 'script', source: scripts[workload] }, ...tables });
  const folder = mkdtempSync(join(tmpdir(), 'tablewake-bench-'));
  try {
    const file = join(folder, 'entry.ts');
    writeFileSync(file, moduleEntry(workload));
    return codeTraits({ code: { kind: 'module', file }, ...tables });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** The control row as the state machine leaves it for the Lambda that a workload invokes. */
export function controlRow(runtime: Runtime, workload: Workload, endpoint: string): Item {
  const spec = specOf(runtime, workload, endpoint);
  const schemas = ['source', 'lookup', 'output'].map((name) => [
    name,
    { name, partitionKey: { name: 'id', type: 'S' }, indexes: [] },
  ]);
  const revision = { id: 'bench', spec, tables: Object.fromEntries(schemas), describedAt: 0 };
  const wiring = {
    versions: { onDeploy: 'a', timer: 'b', catchUp: 'c' },
    schedules: { group: 'bench', roleArn: 'arn:role', targetArn: 'arn:target' },
  };
  const running: StoredControl = { state: 'deployed', opening: 1, cutoff: 0, revision, wiring };
  const special: Partial<Record<Workload, StoredControl>> = {
    backfill: {
      ...running,
      backfill: { since: SINCE, segments: SEGMENTS.length },
      catchUp: { execution: 'bench', round: 'bench', opening: 1 },
    },
    onDeploy: {
      state: 'undeployed',
      opening: 1,
      operation: {
        id: 'bench',
        holder: 'bench',
        startedAt: SINCE,
        goal: 'deployed',
        phase: 'closed',
        candidate: { revision, wiring, sourceBytes: 0 },
      },
    },
  };
  return row({ pk: 'control' }, { control: { S: JSON.stringify(special[workload] ?? running) } });
}

/** The events for the two workloads that are not stream batches. The segments of a backfill run side by side. */
export function workerEvents(workload: Workload): object[] | undefined {
  if (workload === 'backfill')
    return SEGMENTS.map((segment) => ({ kind: 'backfill', since: SINCE, segment, round: 'bench' }));
  return workload === 'onDeploy' ? [{ execution: 'bench' }] : undefined;
}
