import { buildSync, type BuildOptions } from 'esbuild';
import { fileURLToPath } from 'node:url';

/**
 * The path of one of this package's files, without its extension: esbuild finds the `.ts` in a checkout
 * and the `.js` in an installed package.
 */
export function packageFile(path: string): string {
  return fileURLToPath(new URL(`../../${path}`, import.meta.url));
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
  banner: { js: `import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);` },
} satisfies BuildOptions;

const threads = new Map<string, string>();

/** The source of a worker thread, as one CommonJS text. */
export function bundleThread(path = 'lib/script/thread'): string {
  const source =
    threads.get(path) ??
    buildSync({ ...bundleOptions, entryPoints: [packageFile(path)], format: 'cjs', banner: {}, write: false }).outputFiles[0]!.text;
  threads.set(path, source);
  return source;
}
