import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Worker } from 'node:worker_threads';
import { packageFile } from '../../build/bundle.ts';
import { bundleUserCode } from '../../build/module.ts';
import { SECOND } from '../../clock.ts';
import { UserError } from '../../errors.ts';
import { DeadEnd } from './dead-end.ts';
import type { DeclarationAnswer, DeclaredKinds } from './declaration-thread.ts';
import { offlineEnvironment } from './environment.ts';

const LOAD_LIMIT_MS = 30 * SECOND;

/** The kind of each binding that a module declares. It is loaded in a thread, which nothing in it outlives. */
export async function readDeclaration(entry: string): Promise<DeclaredKinds> {
  const contents = `import { tell } from ${JSON.stringify(packageFile('lib/local/dev/declaration-thread'))};
    tell(() => import(${JSON.stringify(resolve(entry))}));`;
  using deadEnd = await DeadEnd.start();
  const folder = mkdtempSync(join(tmpdir(), 'tablewake-'));
  try {
    const outfile = join(folder, 'declaration.mjs');
    bundleUserCode({
      stdin: { contents, resolveDir: process.cwd() },
      outfile,
      sourcemap: 'inline',
      sourcesContent: false,
    });
    const env = offlineEnvironment(deadEnd.url);
    const answer = await ask(new Worker(outfile, { env, execArgv: ['--enable-source-maps'] }));
    if ('kinds' in answer) return answer.kinds;
    throw new UserError(`${entry}: ${answer.fault}`);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

async function ask(worker: Worker): Promise<DeclarationAnswer> {
  let limit: NodeJS.Timeout | undefined;
  try {
    return await new Promise((answer) => {
      const fail = (cause: string): void => answer({ fault: `The module did not load: ${cause}` });
      worker.on('message', answer);
      worker.on('error', (error) => fail(String(error)));
      worker.on('exit', () => fail('it ended its process, or awaits something that never comes.'));
      limit = setTimeout(fail, LOAD_LIMIT_MS, `it was still loading after ${LOAD_LIMIT_MS / SECOND} s.`);
    });
  } finally {
    clearTimeout(limit);
    await worker.terminate();
  }
}
