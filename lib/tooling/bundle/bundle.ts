import { buildSync, type BuildOptions, type OutputFile } from 'esbuild';
import { fileURLToPath } from 'node:url';

/**
 * The path of one of this package's files, without its extension: esbuild finds the `.ts` in a checkout
 * and the `.js` in an installed package.
 */
export function packageFile(path: string): string {
  return fileURLToPath(new URL(`../../../${path}`, import.meta.url));
}

/** What every bundle shares, for Lambda and for local mode alike. */
export const bundleOptions = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
  mainFields: ['module', 'main'],
  logLevel: 'silent',
  alias: { tablewake: packageFile('lib/index') },
  // CommonJS dependencies expect a `require`, which an ES module lacks.
  banner: {
    js: `import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);`,
  },
} satisfies BuildOptions;

let threadSource: string | undefined;

/** The program that a script's worker thread runs, as one text. It is bundled once for each process. */
export function bundleThread(): string {
  if (threadSource !== undefined) return threadSource;
  const result = buildSync({
    ...bundleOptions,
    entryPoints: [packageFile('lib/runtimes/script/thread')],
    format: 'cjs',
    inject: [packageFile('lib/runtimes/script/built-ins')],
    // The user's script shares the thread's global scope, so a function keeps the bundle's names out of it.
    banner: { js: `((require) => { 'use strict';` },
    footer: { js: '})(require);' },
    write: false,
  });
  threadSource = outputText(result);
  return threadSource;
}

/** The text of a build that has one entry point, and so makes one file. */
export function outputText({ outputFiles }: { readonly outputFiles: readonly OutputFile[] }): string {
  return outputFiles[0]!.text;
}
