import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { EventingFunction } from '../../infra/index.ts';
import { digest } from '../../lib/core/items/content.ts';
import { assemble, file, folder, newStack, table } from '../rig/apps.ts';

const script = 'function OnUpdate(doc) {\n  log(doc);\n}\n';
const module = `import { defineFunction, table } from 'tablewake';
  import legacy from 'legacy';
  export default defineFunction({ source: table() }, { onUpdate: () => legacy() });`;

/** Synthesises a project in a folder of its own. As when it is installed, tablewake is equally far from each. */
function synthesise(project: string, lineEnd: string) {
  file(`${project}/node_modules/legacy/index.js`, 'module.exports = () => 1;');
  const entries = {
    Script: file(`${project}/src/fn.js`, script.replaceAll('\n', lineEnd)),
    Module: file(`${project}/src/fn.ts`, module),
  };
  const stack = newStack({ bundling: true, outdir: `${project}/cdk.out` });
  for (const [id, entry] of Object.entries(entries))
    new EventingFunction(stack, id, { entry, source: table(stack, `${id}Source`) });
  const { template, directory } = assemble(stack);
  const properties = Object.entries(template.Resources).map(([id, { Properties }]) => [id, Properties]);
  return { properties, directory };
}

const here = synthesise('here', '\n');
const assets = readdirSync(here.directory, { recursive: true, encoding: 'utf8' }).filter((name) =>
  /^asset.*\.([cm]js|map)$/.test(name),
);

test('asset hashes, versions and revisions are the same in another folder', () => {
  expect(synthesise('elsewhere', '\r\n').properties).toEqual(here.properties);
});

test('bundles are the same from another checkout and another working directory', () => {
  const checkout = join(folder, 'checkout');
  for (const part of ['lib', 'functions', 'package.json', 'tsconfig.json'])
    cpSync(part, join(checkout, part), { recursive: true });
  const other = join(folder, 'other');
  cpSync(checkout, other, { recursive: true });
  const bundleFrom = (root: string, cwd: string) => {
    symlinkSync(resolve('node_modules'), join(root, 'node_modules'));
    const program = `import { bundleWorkers } from ${JSON.stringify(join(root, 'lib/tooling/bundle/lambda.ts'))};
      bundleWorkers({ script: { source: '', file: 'fn.js' } }, ${JSON.stringify(join(root, 'out'))});`;
    execFileSync(resolve('node_modules/.bin/tsx'), [file(`${cwd}/bundle.mts`, program)], {
      cwd: join(folder, cwd),
    });
    return readdirSync(join(root, 'out')).map((name) => [
      name,
      digest(readFileSync(join(root, 'out', name), 'utf8')),
    ]);
  };
  expect(bundleFrom(other, 'a/b')).toEqual(bundleFrom(checkout, 'c'));
});

test('bundles hold no CDK, CLI or local-mode code, and no absolute path', () => {
  const strangers = /aws-cdk-lib|jsii\.rtti|dynalite|\besbuild\b|commander|chokidar|LocalAws|ecmaVersion/;
  const text = (name: string) => readFileSync(join(here.directory, name), 'utf8');
  expect(assets.filter((name) => name.endsWith('index.mjs'))).toHaveLength(4);
  expect(assets.filter((name) => strangers.test(text(name)))).toEqual([]);
  expect(
    assets.filter((name) => text(name).includes(folder) || text(name).includes(`"${process.cwd()}`)),
  ).toEqual([]);
});

test('nothing is bundled for a stack that is not being deployed', () => {
  const stack = newStack({ outdir: 'unbundled' });
  new EventingFunction(stack, 'Fn', { entry: file('fn.js', script), source: table(stack, 'Source') });
  const files = readdirSync(assemble(stack).directory, { recursive: true, encoding: 'utf8' });
  expect(files).toContain('Test.template.json');
  expect(files.filter((name) => name.endsWith('.mjs'))).toEqual([]);
});
