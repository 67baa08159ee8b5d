import { buildSync, type BuildOptions } from 'esbuild';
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

let thread: string | undefined;

/** The source of a script's thread, as one text. */
export function bundleThread(): string {
  thread ??= buildSync({
    ...bundleOptions,
    entryPoints: [packageFile('lib/runtimes/script/thread')],
    format: 'cjs',
    inject: [packageFile('lib/runtimes/script/built-ins')],
    // The text runs in the global scope, where the script must find none of its names.
    banner: { js: `((require) => { 'use strict';` },
    footer: { js: '})(require);' },
    write: false,
  }).outputFiles[0]!.text;
  return thread;
}
