import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { LAYERS } from '../layers.config.js';

const OXLINT = resolve('node_modules/oxlint/bin/oxlint');

/** Runs the layer check on a copy of lib/ with these files added. */
function checkWith(files: Record<string, string>) {
  const folder = mkdtempSync(join(tmpdir(), 'layers-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const name of ['lib', 'layers.config.js', 'package.json'])
    cpSync(name, join(folder, name), { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const args = [OXLINT, '--config', 'layers.config.js', '--format', 'unix', 'lib'];
  return spawnSync(process.execPath, args, { cwd: folder, encoding: 'utf8' });
}

test('lib/ holds the layers and index.ts alone', () => {
  const layers = LAYERS['lib/'].flat();
  expect(readdirSync('lib').filter((name) => !layers.includes(name))).toEqual(['index.ts']);
});

test.each(['lib/runtimes/', 'lib/engine/', 'lib/io/', 'lib/tooling/', 'lib/local/'] as const)(
  'every folder of %s has a place in the order',
  (parent) => {
    const entries = readdirSync(parent).filter((name) => name !== 'index.ts');
    expect(entries.sort()).toEqual(LAYERS[parent].flat().sort());
  },
);

test('an upward import fails the check, even of a type', () => {
  const { status, stdout } = checkWith({
    'lib/io/aws/upward.ts': "export type { Control } from '../../engine/state/control.ts';",
  });
  expect(status).toBe(1);
  expect(stdout).toMatch(/upward\.ts.*no-restricted-imports/);
});

test('a cycle fails the check, even of types', () => {
  const { status, stdout } = checkWith({
    'lib/core/a.ts': "import type { B } from './b.ts';\nexport type A = B[];",
    'lib/core/b.ts': "import type { A } from './a.ts';\nexport type B = { a: A };",
  });
  expect(status).toBe(1);
  expect(stdout).toMatch(/core\/a\.ts.*no-cycle/);
});
