import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { DynamoDBDocument } from '@aws-sdk/lib-dynamodb';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, onTestFinished, vi } from 'vitest';
import { runCommand } from '../../lib/cli/program.ts';

export const PATIENTLY = { timeout: 40_000 };

// They stay until the end, as esbuild goes on using the folder that was current when it was loaded.
const folders: string[] = [];
afterAll(() => folders.forEach((folder) => rmSync(folder, { recursive: true, force: true })));

/** Runs a command line in this process, which spares each call the start of another. */
export async function tablewake(...args: string[]) {
  const output = { stdout: '', stderr: '' };
  const spies = (['stdout', 'stderr'] as const).map((name) =>
    vi.spyOn(process[name], 'write').mockImplementation((text) => {
      // On a slow machine there is progress too.
      if (!/ \(\d+ s\)\n$/.test(String(text))) output[name] += String(text);
      return true;
    }),
  );
  try {
    await runCommand(args);
    return { ...output, code: process.exitCode ?? 0 };
  } finally {
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
  }
}

export async function json(...args: string[]) {
  return JSON.parse((await tablewake(...args, '--json')).stdout);
}

/** Makes a folder with these files the current one for this test, with a `tmp` of its own. */
export function workIn(files: Record<string, unknown> = {}) {
  const [earlier, folder] = [process.cwd(), realpathSync(mkdtempSync(join(tmpdir(), 'tablewake-test-')))];
  process.chdir(folder);
  mkdirSync('tmp');
  vi.stubEnv('TMPDIR', join(folder, 'tmp'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(name), { recursive: true });
    writeFileSync(
      name,
      typeof content === 'string' || content instanceof Buffer ? content : JSON.stringify(content),
    );
  }
  onTestFinished(() => {
    vi.unstubAllEnvs();
    process.chdir(earlier);
  });
  folders.push(folder);
  return folder;
}

export async function serve(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export function plainClient(endpoint: string) {
  const credentials = { accessKeyId: 'any', secretAccessKey: 'any' };
  return DynamoDBDocument.from(new DynamoDBClient({ endpoint, region: 'eu-west-1', credentials }));
}

export function couchbaseExport(appcode: string, depcfg: object = {}, appname = 'legacy') {
  const buckets = [{ alias: 'dst', bucket_name: 'shop', scope_name: 'sales', collection_name: 'copies' }];
  const source = { source_bucket: 'shop', source_scope: 'sales', source_collection: 'orders' };
  return { appname, appcode, depcfg: { ...source, buckets, ...depcfg }, settings: {} };
}
