import type { BuildOptions } from 'esbuild';
import { mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { digest } from '../items/content.ts';
import type { Script } from '../script/messages.ts';
import { bundleThread, packageFile } from './bundle.ts';
import { bundleUserCode } from './module.ts';

export type WorkerCode = { readonly script: Script } | { readonly module: string };

const THREAD_FILE = 'thread.cjs';

/** Writes the bundle of the worker Lambdas. Their handlers are `index.onDeploy`, `.stream`, `.timer` and `.catchUp`. */
export function bundleWorkers(code: WorkerCode, outdir: string): void {
  const text = (value: unknown): string => JSON.stringify(value);
  const [face, args] =
    'script' in code
      ? ['script', `${text(code.script)}, new URL(${text(THREAD_FILE)}, import.meta.url)`]
      : ['module', `() => import(${text(resolve(code.module))})`];
  const contents = `import { ${face}Lambdas } from ${text(packageFile(`functions/${face}`))};
    export const { onDeploy, stream, timer, catchUp } = ${face}Lambdas(${args});`;
  bundle(
    { stdin: { contents, resolveDir: process.cwd() } },
    outdir,
    'module' in code ? resolve(code.module) : undefined,
  );
  if ('script' in code) writeFileSync(join(outdir, THREAD_FILE), bundleThread());
}

/** Writes the bundle of one of the files in `functions/`, as `index.mjs`. */
export function bundleLambda(name: string, outdir: string): void {
  bundle({ entryPoints: [packageFile(`functions/${name}`)] }, outdir);
}

/** Identifies the user's code alone, so that neither a new tablewake nor another folder makes a new revision. */
export function codeId(code: WorkerCode): string {
  if ('script' in code) return digest(code.script.source);
  const { outputFiles } = bundleUserCode({
    entryPoints: [resolve(code.module)],
    alias: {},
    external: ['tablewake'],
    minify: true,
    write: false,
  });
  return digest(outputFiles[0]!.text);
}

/** What is imported dynamically goes in files of its own, which a cold start does not even read. */
function bundle(entry: BuildOptions, outdir: string, userModule?: string): void {
  const { outputFiles, metafile } = bundleUserCode({
    ...entry,
    outdir,
    entryNames: 'index',
    outExtension: { '.js': '.mjs' },
    splitting: true,
    // Names stay, for stack traces and for code that goes by them.
    minifyWhitespace: true,
    minifySyntax: true,
    sourcemap: userModule !== undefined && 'external',
    sourcesContent: false,
    metafile: true,
    write: false,
  });
  // Node parses a source map as it loads its file, so only the user's code gets one.
  const mapped = Object.entries(metafile.outputs).find(
    ([, { entryPoint }]) => entryPoint && resolve(entryPoint) === userModule,
  )?.[0];
  for (const { path, text } of outputFiles) {
    const isMapped = mapped !== undefined && path.startsWith(resolve(mapped));
    if (path.endsWith('.map') && !isMapped) continue;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(
      path,
      isMapped && !path.endsWith('.map') ? `${text}//# sourceMappingURL=${basename(path)}.map\n` : text,
    );
  }
}
