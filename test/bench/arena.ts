import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { VARIABLES } from '../../lib/core/spec/deployment.ts';
import { DEFAULT_MEMORY_MB } from '../../lib/core/spec/settings.ts';
import { Child } from './child.ts';
import { bundleFor, type Bundle, type Contender } from './contenders.ts';
import { CODE, controlRow, workerEvents } from './deployment.ts';
import { lookupItems, orders, streamEvent, type Workload } from './workloads.ts';

/** As the bootstrap of Lambda's Node runtime sets them for the default memory. */
const NEW_SPACE_MB = Math.floor(DEFAULT_MEMORY_MB / 10);
const HEAP_FLAGS = [
  `--max-semi-space-size=${NEW_SPACE_MB / 2}`,
  `--max-old-space-size=${DEFAULT_MEMORY_MB - NEW_SPACE_MB}`,
];

export interface Match {
  readonly workload: Workload;
  readonly batch: number;
  readonly large?: boolean;
  /** Each round starts a new process, and counts from its start. */
  readonly cold?: boolean;
  readonly contenders: readonly Contender[];
  /** Each contender repeats the batch for this long first, so that all are measured compiled. */
  readonly warmUpMs: number;
  readonly rounds: number;
}

export interface Figure {
  readonly workload: string;
  readonly batch: number;
  readonly contender: string;
  readonly wallMs: number;
  readonly cpuMs: number;
  readonly requests: number;
  readonly peakMb: number;
  readonly bundleKb: number;
}

interface Sample {
  results: ({ batchItemFailures?: unknown[] } | null)[];
  wallMs: number;
  coldMs: number;
  cpuMs: number;
  peakMb: number;
  requests: number;
  output: string;
}

/** One loopback server, and the contenders that take turns against it. */
export class Arena {
  private readonly folder = mkdtempSync(join(tmpdir(), 'tablewake-bench-'));
  private readonly server = new Child('server.ts', [], {});
  private readonly bundles = new Map<string, Promise<Bundle>>();

  /** Gives each contender's medians, and throws unless all of them did the same in every round. */
  async play(match: Match): Promise<Figure[]> {
    const { workload, batch, large = false, cold, contenders, warmUpMs, rounds } = match;
    const items = orders(workload, batch, large);
    const events = workerEvents(workload);
    const json = JSON.stringify(events ?? [streamEvent(items)]);
    // A stream that is busy finds its process warm and its gate read. One record, untimed, stands for that.
    const primer = events || cold ? undefined : JSON.stringify([streamEvent(orders(workload, 1, false))]);
    await this.server.ready;
    await this.server.ask({
      seed: {
        lookup: lookupItems(workload === 'join' ? batch : 0),
        source: ['writeBack', 'backfill'].includes(workload) ? items : [],
      },
    });

    const samples = new Map(contenders.map((contender) => [contender, [] as Sample[]]));
    const processes = new Map<Contender, Child>();
    try {
      for (let round = -1; round < rounds; round++) {
        for (const contender of contenders) {
          if (cold) processes.get(contender)?.stop();
          if (cold || !processes.has(contender))
            processes.set(contender, await this.start(contender, workload));
          const warmAt = performance.now() + (round < 0 ? warmUpMs : 0);
          while (performance.now() < warmAt)
            await this.invoke(processes.get(contender)!, contender, workload, json);
          if (primer) await this.invoke(processes.get(contender)!, contender, workload, primer);
          const sample = await this.invoke(processes.get(contender)!, contender, workload, json);
          if (round >= 0) samples.get(contender)!.push(sample);
        }
      }
    } finally {
      for (const process of processes.values()) process.stop();
    }

    const outputs = [...samples].flatMap(([contender, all]) =>
      all.map(({ output }) => [output, contender] as const),
    );
    if (new Map(outputs).size > 1)
      throw new Error(`The outputs of ${workload} differ: ${JSON.stringify([...new Map(outputs)])}`);
    return Promise.all(
      Array.from(samples, async ([contender, all]) => ({
        workload: titleOf(match),
        batch,
        contender,
        wallMs: median(all.map(({ wallMs, coldMs }) => (cold ? coldMs : wallMs))),
        cpuMs: median(all.map(({ cpuMs }) => cpuMs)),
        requests: median(all.map(({ requests }) => requests)),
        peakMb: Math.round(Math.max(...all.map(({ peakMb }) => peakMb))),
        bundleKb: Math.round((await this.bundle(contender, workload)).bytes / 1024),
      })),
    );
  }

  close() {
    this.server.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }

  private bundle(contender: Contender, workload: Workload) {
    const key = `${contender} ${workload}`;
    if (!this.bundles.has(key)) this.bundles.set(key, bundleFor(contender, workload, this.folder));
    return this.bundles.get(key)!;
  }

  private async start(contender: Contender, workload: Workload) {
    const { file, handler } = await this.bundle(contender, workload);
    const env = {
      AWS_ENDPOINT_URL: await this.server.ready,
      AWS_REGION: 'us-east-1',
      AWS_ACCESS_KEY_ID: 'bench',
      AWS_SECRET_ACCESS_KEY: 'bench',
      AWS_EC2_METADATA_DISABLED: 'true',
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(DEFAULT_MEMORY_MB),
      HOME: this.folder,
      [VARIABLES.name]: 'bench',
      [VARIABLES.stateTable]: 'state',
      [VARIABLES.code]: CODE,
    };
    const child = new Child('runtime.mjs', [file, handler], {
      env,
      execArgv: HEAP_FLAGS,
    });
    await child.ready;
    return child;
  }

  private async invoke(
    child: Child,
    contender: Contender,
    workload: Workload,
    json: string,
  ): Promise<Sample> {
    const state =
      contender === 'script' || contender === 'module'
        ? [controlRow(contender, workload, await this.server.ready)]
        : [];
    await this.server.ask({ reset: { state } });
    const sample = await child.ask<Sample>({ json, timeoutMs: 120_000 });
    if (sample.results.some((result) => result?.batchItemFailures?.length))
      throw new Error(`${contender} did not finish its batch of ${workload}.`);
    return { ...sample, ...(await this.server.ask<Pick<Sample, 'requests' | 'output'>>('report')) };
  }
}

export function titleOf({ workload, large, cold }: Match): string {
  return `${workload.replace(/[A-Z]/, (capital) => `-${capital.toLowerCase()}`)}${large ? '-50kb' : ''}${cold ? '-cold' : ''}`;
}

export function median(values: number[]): number {
  return Math.round(values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]! * 10) / 10;
}
