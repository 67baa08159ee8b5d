import { build } from 'esbuild';
import { readdirSync, readFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const root = fileURLToPath(new URL('../..', import.meta.url));
const read = (file: string) => readFileSync(join(root, file), 'utf8');
const manifest = JSON.parse(read('package.json'));
const packageOf = (path: string) => /^(@[^/]+\/)?[^/]+/.exec(path)![0];

/** The packages that these files import, at any depth. */
async function packagesOf(...entryPoints: string[]) {
  const { metafile } = await build({
    absWorkingDir: root,
    entryPoints,
    bundle: true,
    platform: 'node',
    format: 'esm',
    packages: 'external',
    outdir: 'unwritten',
    write: false,
    metafile: true,
  });
  const imports = Object.values(metafile.outputs).flatMap((output) => output.imports);
  return new Set(imports.filter(({ path }) => !isBuiltin(path)).map(({ path }) => packageOf(path)));
}

test('the root entry needs no package, and only ./cdk needs the optional peers', async () => {
  expect([...(await packagesOf('lib/index.ts'))]).toEqual([]);
  const withoutCdk = await packagesOf('lib/local/index.ts', 'lib/cli/main.ts');
  for (const peer of ['aws-cdk-lib', 'constructs']) {
    expect(withoutCdk).not.toContain(peer);
    expect(manifest.peerDependenciesMeta[peer]).toEqual({ optional: true });
  }
});

test('the dependencies are exactly the packages that shipped code names', () => {
  const sources = ['lib', 'functions', 'infra']
    .flatMap((folder) =>
      readdirSync(join(root, folder), { recursive: true }).map((file) => join(folder, String(file))),
    )
    .filter((file) => file.endsWith('.ts') && file !== join('infra', 'app.ts'));
  const named = sources
    .flatMap((file) =>
      Array.from(read(file).matchAll(/(?:from |import\(|load\()'([@a-z][^':]*)'/g), ([, path]) => path!),
    )
    .map(packageOf);
  const declared = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });
  const typesOnly = ['aws-lambda', 'estree'];
  expect([...new Set(named)].filter((name) => !typesOnly.includes(name)).sort()).toEqual(
    declared.filter((name) => !name.startsWith('@types/')).sort(),
  );
});

test('the lock file names no registry', () => {
  expect(read('package-lock.json')).not.toMatch(/"resolved":/);
});
