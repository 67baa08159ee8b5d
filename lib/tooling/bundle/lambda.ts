import { transformSync, type BuildOptions } from 'esbuild';
import { mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, posix, relative, resolve, sep } from 'node:path';
import { digest } from '../../core/items/content.ts';
import type { ScriptSource } from '../../runtimes/script/messages.ts';
import { bundleThread, packageFile } from './bundle.ts';
import { bundleUserCode } from './module.ts';

export type WorkerCode = { readonly script: ScriptSource } | { readonly module: string };

const THREAD_FILE = 'thread.cjs';

/** Writes the bundle of the worker Lambdas. Their handlers are `index.onDeploy`, `.stream`, `.timer` and `.catchUp`. */
export function bundleWorkers(code: WorkerCode, outdir: string): void {
  const text = (value: unknown): string => JSON.stringify(value);
  const userModule = 'module' in code ? realpathSync(code.module) : undefined;
  const [runtime, args] =
    'script' in code
      ? ['script', `${text(code.script)}, new URL(${text(THREAD_FILE)}, import.meta.url)`]
      : ['module', `() => import(${text(userModule)})`];
  const contents = `import { ${runtime}Lambdas } from ${text(packageFile(`functions/${runtime}`))};
    export const { onDeploy, stream, timer, catchUp } = ${runtime}Lambdas(${args});`;
  bundle({ stdin: { contents, resolveDir: baseOf(userModule) } }, outdir, userModule);
  // Its comments name files by their path from the working directory.
  if ('script' in code)
    writeFileSync(join(outdir, THREAD_FILE), transformSync(bundleThread(), { minifyWhitespace: true }).code);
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

/** Paths find their way into a bundle and the names of its files. From this folder they are the same on any machine. */
function baseOf(userModule: string | undefined): string {
  return userModule ? dirname(userModule) : packageFile('functions');
}

/** What is imported dynamically goes in files of its own, which a cold start does not even read. */
function bundle(entry: BuildOptions, outdir: string, userModule?: string): void {
  const base = baseOf(userModule);
  const { outputFiles, metafile } = bundleUserCode({
    ...entry,
    absWorkingDir: base,
    outdir: base,
    allowOverwrite: true,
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
  // Node parses a source map as it loads its file, so only files with code of the user's own get one.
  const own = relative(base, packageFile('.')).replaceAll(sep, '/');
  const isUsers = (input: string): boolean =>
    !/node_modules\/|^<|^\(disabled\)/.test(input) &&
    !['lib', 'functions'].some((folder) => input.startsWith(posix.join(own, folder, '/')));
  mkdirSync(outdir, { recursive: true });
  for (const { path, text } of outputFiles) {
    const name = basename(path);
    const { inputs } = metafile.outputs[name.replace(/\.map$/, '')]!;
    const mapped = userModule !== undefined && Object.keys(inputs).some(isUsers);
    if (name.endsWith('.map') && !mapped) continue;
    const link = mapped && !name.endsWith('.map') ? `//# sourceMappingURL=${name}.map\n` : '';
    writeFileSync(join(outdir, name), text + link);
  }
}
