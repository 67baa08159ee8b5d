import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { readText } from '../../tooling/data/text.ts';
import { messageOf, UserError } from '../../core/errors.ts';
import { ACCOUNT, REGION } from '../aws/protocol.ts';
import { readAssembly, type Stack } from './assembly.ts';
import { RefusingServer } from './refusing-server.ts';
import { offlineEnvironment } from './environment.ts';

/** An empty list of stacks turns bundling off. The metadata gives construct paths and nested templates. */
const CONTEXT = {
  'aws:cdk:bundling-stacks': [],
  'aws:cdk:enable-path-metadata': true,
  'aws:cdk:enable-asset-metadata': true,
};

/** Runs the CDK app of the current folder, without bundling and out of reach of any account. */
export async function synthesise(signal: AbortSignal): Promise<Stack[]> {
  if (!existsSync('cdk.json'))
    throw new UserError('There is no cdk.json here. Run this in the folder of a CDK app, or name a file.');
  const { app, context } = readJson('cdk.json') as { app?: unknown; context?: object };
  if (typeof app !== 'string')
    throw new UserError('cdk.json has no "app". Add the command that runs your app.');
  const cached = existsSync('cdk.context.json') ? readJson('cdk.context.json') : {};

  using refusingServer = await RefusingServer.start();
  const outdir = mkdtempSync(join(tmpdir(), 'tablewake-'));
  try {
    await runApp(app, signal, {
      ...offlineEnvironment(refusingServer.url),
      PATH: [resolve('node_modules/.bin'), process.env['PATH']].join(delimiter),
      CDK_OUTDIR: outdir,
      CDK_CONTEXT_JSON: JSON.stringify({ ...cached, ...context, ...CONTEXT }),
      CDK_DEFAULT_ACCOUNT: ACCOUNT,
      CDK_DEFAULT_REGION: REGION,
    });
    if (existsSync(join(outdir, 'manifest.json'))) return readAssembly(outdir);
    throw new UserError(`"${app}" synthesised nothing. It must create an App, and leave its outdir unset.`);
  } finally {
    rmSync(outdir, { recursive: true, force: true, maxRetries: 3 });
  }
}

function readJson(file: string): object {
  const text = readText(file);
  try {
    return Object(JSON.parse(text)) as object;
  } catch (error) {
    throw new UserError(`${file} is not JSON: ${messageOf(error)}.`);
  }
}

async function runApp(command: string, signal: AbortSignal, env: NodeJS.ProcessEnv): Promise<void> {
  signal.throwIfAborted();
  // The app gets its own process group, because the shell would not pass a signal on to its children.
  const detached = process.platform !== 'win32';
  const app = spawn(command, { shell: true, detached, env, stdio: ['ignore', 'pipe', 'pipe'] });
  const stop = (): void => {
    if (app.pid === undefined) return;
    // A negative id addresses the whole group.
    process.kill(detached ? -app.pid : app.pid, 'SIGTERM');
  };
  const output: Buffer[] = [];
  for (const stream of [app.stdout, app.stderr]) stream.on('data', (chunk: Buffer) => output.push(chunk));
  signal.addEventListener('abort', stop);
  const [code] = await once(app, 'close').finally(() => signal.removeEventListener('abort', stop));
  signal.throwIfAborted();
  if (code === 0) return;
  const printed = Buffer.concat(output).toString().trim();
  throw new UserError(`${printed}\nThe CDK app, "${command}", failed.`.trim());
}
