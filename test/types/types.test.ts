import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { deployed } from '../support/simulate.ts';

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

/** A line under `@ts-expect-error` that compiles is an error too. */
function compile(project: string) {
  const args = [path('../../node_modules/typescript/bin/tsc'), '--noEmit', '-p', project];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  return { status, output: stdout + stderr };
}

test("a module's types are inferred, and its mistakes do not compile", () => {
  expect(compile(path('fixtures/module'))).toEqual({ status: 0, output: '' });
});

test('script.d.ts fits the example scripts, and finds mistakes', () => {
  const project = mkdtempSync(join(tmpdir(), 'tablewake-types-'));
  onTestFinished(() => rmSync(project, { recursive: true }));
  for (const file of ['package.json', 'script.d.ts'])
    cpSync(path(`../../${file}`), join(project, 'node_modules/tablewake', file));
  for (const folder of ['fixtures/script', '../../examples'])
    cpSync(path(folder), project, { recursive: true });
  const compilerOptions = {
    lib: ['es2023'],
    module: 'nodenext',
    // Each script has a global scope of its own.
    moduleDetection: 'force',
    types: [],
    checkJs: true,
    strict: true,
    noImplicitAny: false,
  };
  writeFileSync(
    join(project, 'tsconfig.json'),
    JSON.stringify({ compilerOptions, include: ['*.d.ts', '**/*.js'] }),
  );
  expect(compile(project)).toEqual({ status: 0, output: '' });
});

test('script.d.ts declares every member of couchbase', async () => {
  const sim = await deployed({
    script: 'function OnDeploy() { log(Object.keys({ ...couchbase, ...couchbase.MutateInSpec })); }',
  });
  const members: string[] = JSON.parse((await sim.logs())[0]!);
  const declarations = readFileSync(path('../../script.d.ts'), 'utf8');
  expect(members).toContain('arrayAddUnique');
  expect(
    members.filter((name) => !new RegExp(`^ +(readonly )?${name}[(<:]`, 'm').test(declarations)),
  ).toEqual([]);
});
