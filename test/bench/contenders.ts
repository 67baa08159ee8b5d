import { build } from 'esbuild';
import { mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bundleOptions } from '../../lib/tooling/bundle/bundle.ts';
import { bundleWorkers } from '../../lib/tooling/bundle/lambda.ts';
import { scripts, type Workload } from './workloads.ts';

const STREAM: Workload[] = [
  'enrich',
  'join',
  'copy',
  'filter',
  'hotKeys',
  'writeBack',
  'counter',
  'timer',
  'webhook',
];

/** The workloads that each contender is written for. */
export const contenders = {
  script: Object.keys(scripts) as Workload[],
  module: Object.keys(scripts) as Workload[],
  powertools: STREAM,
  'powertools-cached': ['enrich', 'join'],
  'aws-lambda-stream': ['enrich', 'copy', 'filter'],
  'hand-batched': ['enrich', 'join', 'copy', 'filter', 'hotKeys', 'backfill', 'onDeploy'],
  'hand-batched-raw': ['enrich', 'join', 'copy'],
} satisfies Record<string, Workload[]>;

export type Contender = keyof typeof contenders;

export interface Bundle {
  readonly file: string;
  readonly handler: string;
  readonly bytes: number;
}

const here = (path: string) => JSON.stringify(fileURLToPath(new URL(path, import.meta.url)));

/** The text of a module whose default export is the workload. */
export const moduleEntry = (workload: Workload) =>
  `export { ${workload} as default } from ${here('modules.ts')};`;

/** tablewake's is the bundle that the construct ships. A peer's is made by esbuild with the same options. */
export async function bundleFor(contender: Contender, workload: Workload, folder: string): Promise<Bundle> {
  const outdir = join(folder, `${contender}-${workload}`);
  const entry = `${outdir}.ts`;
  const ours = contender === 'script' || contender === 'module';
  mkdirSync(outdir, { recursive: true });
  if (contender === 'script')
    bundleWorkers({ script: { source: scripts[workload], file: 'bench.js' } }, outdir);
  else if (contender === 'module') {
    writeFileSync(entry, moduleEntry(workload));
    bundleWorkers({ module: entry }, outdir);
  } else {
    writeFileSync(
      entry,
      `export { ${workload} as handler } from ${here(`peers/${contender}${workload === 'timer' ? '-timer' : ''}`)};`,
    );
    await bundlePeer(entry, outdir);
  }
  const handler = !ours
    ? 'handler'
    : workload === 'backfill'
      ? 'catchUp'
      : workload === 'onDeploy'
        ? 'onDeploy'
        : 'stream';
  return {
    file: join(outdir, 'index.mjs'),
    handler,
    bytes: readdirSync(outdir).reduce((sum, name) => sum + statSync(join(outdir, name)).size, 0),
  };
}

async function bundlePeer(entry: string, outdir: string) {
  await build({
    ...bundleOptions,
    entryPoints: { index: entry },
    outdir,
    outExtension: { '.js': '.mjs' },
    splitting: true,
    minify: true,
    lineLimit: 500,
    plugins: [
      {
        name: 'leave out the clients that aws-lambda-stream imports and these workloads never use',
        setup(esbuild) {
          esbuild.onResolve({ filter: /^(@aws-sdk\/client-|aws-kms-ee)/ }, ({ importer, path }) =>
            importer.includes('node_modules/aws-lambda-stream') && !path.endsWith('dynamodb')
              ? { path, namespace: 'unused' }
              : undefined,
          );
          esbuild.onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: '' }));
        },
      },
    ],
  });
}
