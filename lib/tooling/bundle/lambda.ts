import { transformSync, type BuildOptions, type Metafile } from 'esbuild';
import { mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, posix, relative, resolve, sep } from 'node:path';
import { digest } from '../../core/items/content.ts';
import type { Runtime } from '../../core/spec/spec.ts';
import type { ScriptSource } from '../../runtimes/script/messages.ts';
import { bundleThread, outputText, packageFile } from './bundle.ts';
import { bundleUserCode } from './module.ts';

/** A script's text, or the path of a module. */
export type WorkerCode = { readonly script: ScriptSource } | { readonly module: string };

const THREAD_FILE = 'thread.cjs';

/** Writes the bundle of the worker Lambdas. Their handlers are `index.onDeploy`, `.stream`, `.timer` and `.catchUp`. */
export function bundleWorkers(code: WorkerCode, outdir: string): void {
  if ('script' in code) bundleScriptWorkers(code.script, outdir);
  else bundleModuleWorkers(realpathSync(code.module), outdir);
}

/** Writes the bundle of one of the files in `functions/`, as `index.mjs`. */
export function bundleLambda(name: string, outdir: string): void {
  writeBundle({ entryPoints: [packageFile(`functions/${name}`)] }, outdir);
}

/** Identifies the user's code alone, so that neither a new tablewake nor another folder makes a new revision. */
export function codeId(code: WorkerCode): string {
  if ('script' in code) return digest(code.script.source);
  const result = bundleUserCode({
    entryPoints: [resolve(code.module)],
    alias: {},
    external: ['tablewake'],
    minify: true,
    write: false,
  });
  return digest(outputText(result));
}

function bundleScriptWorkers(script: ScriptSource, outdir: string): void {
  const threadUrl = `new URL(${JSON.stringify(THREAD_FILE)}, import.meta.url)`;
  const contents = entryPoint('script', `${JSON.stringify(script)}, ${threadUrl}`);
  writeBundle({ stdin: { contents, resolveDir: baseFolder() } }, outdir);
  // Minifying drops esbuild's comments, which name files by their path from the working directory.
  const thread = transformSync(bundleThread(), { minifyWhitespace: true });
  writeFileSync(join(outdir, THREAD_FILE), thread.code);
}

function bundleModuleWorkers(userModule: string, outdir: string): void {
  const contents = entryPoint('module', `() => import(${JSON.stringify(userModule)})`);
  writeBundle({ stdin: { contents, resolveDir: baseFolder(userModule) } }, outdir, userModule);
}

/** The source of `index.mjs`. It passes `args` to `scriptLambdas` or `moduleLambdas` of `functions/`. */
function entryPoint(runtime: Runtime, args: string): string {
  return `import { ${runtime}Lambdas } from ${JSON.stringify(packageFile(`functions/${runtime}`))};
    export const { onDeploy, stream, timer, catchUp } = ${runtime}Lambdas(${args});`;
}

/**
 * The folder in which esbuild works. Relative paths end up in a bundle's text and in its file names, and from this
 * folder they are the same on every machine.
 */
function baseFolder(userModule?: string): string {
  return userModule ? dirname(userModule) : packageFile('functions');
}

function writeBundle(entry: BuildOptions, outdir: string, userModule?: string): void {
  const base = baseFolder(userModule);
  const { outputFiles, metafile } = bundleUserCode({
    ...entry,
    absWorkingDir: base,
    outdir: base,
    allowOverwrite: true,
    entryNames: 'index',
    outExtension: { '.js': '.mjs' },
    // What is imported dynamically goes in files of its own, which a cold start does not even read.
    splitting: true,
    // Identifiers are not minified, because stack traces show them and some code depends on them.
    minifyWhitespace: true,
    minifySyntax: true,
    sourcemap: userModule === undefined ? false : 'external',
    sourcesContent: false,
    metafile: true,
    write: false,
  });

  // Node parses a source map as it loads its file, so only the files that hold the user's own code get one.
  const mapped = userModule === undefined ? [] : outputsWithUserCode(metafile, base);
  mkdirSync(outdir, { recursive: true });
  for (const { path, text } of outputFiles) {
    const name = basename(path);
    if (name.endsWith('.map') && !mapped.includes(basename(name, '.map'))) continue;
    const link = mapped.includes(name) ? `//# sourceMappingURL=${name}.map\n` : '';
    writeFileSync(join(outdir, name), text + link);
  }
}

/** The names of the output files with code that is neither tablewake's, nor a dependency's, nor made by esbuild. */
function outputsWithUserCode({ outputs }: Metafile, base: string): string[] {
  const packageRoot = relative(base, packageFile('.')).replaceAll(sep, '/');
  const ownFolders = ['lib', 'functions'].map((folder) => posix.join(packageRoot, folder, '/'));
  const isUserCode = (input: string): boolean =>
    !/node_modules\/|^<|^\(disabled\)/.test(input) && !ownFolders.some((folder) => input.startsWith(folder));
  return Object.entries(outputs)
    .filter(([, { inputs }]) => Object.keys(inputs).some(isUserCode))
    .map(([name]) => name);
}
