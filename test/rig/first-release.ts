import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type * as Constructs from '../../infra/index.ts';
import { folder } from './apps.ts';

/** The commit of version 0.1.0. */
const COMMIT = 'be44df564ecc0c66f2212d0c0a9722086fd40c7c';
const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** A shallow clone lacks the commit, and so does a copy of the files without their history. */
export function hasFirstRelease(): boolean {
  return spawnSync('git', ['cat-file', '-e', COMMIT], { cwd: ROOT }).status === 0;
}

/** The constructs of version 0.1.0. They bundle that version's engine, with the dependencies installed here. */
export async function importFirstRelease(): Promise<typeof Constructs> {
  const checkout = join(folder, 'first-release');
  const archive = `${checkout}.tar`;
  const paths = ['package.json', 'tsconfig.json', 'lib', 'functions', 'infra'];
  mkdirSync(checkout);
  execFileSync('git', ['archive', '--output', archive, COMMIT, ...paths], { cwd: ROOT });
  execFileSync('tar', ['-xf', archive, '-C', checkout]);
  symlinkSync(join(ROOT, 'node_modules'), join(checkout, 'node_modules'));
  return import(join(checkout, 'infra/index.ts'));
}
