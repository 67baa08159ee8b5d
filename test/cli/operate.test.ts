// These take the path to AWS, without --local, and the endpoint variable leads it to a local stand-in.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { JsonTelemetry } from '../../functions/telemetry.ts';
import { overridesFrom } from '../../lib/cli/overrides.ts';
import { writePidFile } from '../../lib/cli/pid-file.ts';
import { AwsError } from '../../lib/local/aws/protocol.ts';
import { Dev } from '../../lib/local/dev/dev.ts';
import { filePlan } from '../../lib/local/dev/file-plan.ts';
import { changeControl } from '../../lib/engine/state/control.ts';
import { MAIN } from './dev-process.ts';
import { json, PATIENTLY, serve, tablewake, workIn } from './support.ts';

function environment(variables: Record<string, string | undefined>) {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
}

function signedIn(endpoint: string) {
  environment({
    AWS_ENDPOINT_URL: endpoint,
    AWS_REGION: 'eu-west-1',
    AWS_DEFAULT_REGION: undefined,
    AWS_PROFILE: undefined,
    AWS_SESSION_TOKEN: undefined,
    AWS_CONFIG_FILE: resolve('config'),
    AWS_SHARED_CREDENTIALS_FILE: resolve('credentials'),
  });
}

async function account(script = 'function OnUpdate() {}') {
  workIn({ 'enrich.js': script });
  const listener = { created() {}, logged() {}, warned() {}, applied() {} };
  const dev = await Dev.start({ port: 0, keys: new Map(), overrides: overridesFrom({}), listener });
  onTestFinished(() => dev[Symbol.asyncDispose]());
  const pidFile = writePidFile(dev.aws.endpoint, process.cwd());
  onTestFinished(() => pidFile[Symbol.dispose]());
  await dev.deploy(filePlan('enrich.js'), new AbortController().signal);
  signedIn(dev.aws.endpoint);
  return { aws: dev.aws, fn: dev.functions[0]!.local, logGroup: dev.functions[0]!.logGroup };
}

const oneLine = (pattern: RegExp) => ({
  stdout: '',
  stderr: expect.stringMatching(new RegExp(`^(?=.*${pattern.source}).*\\n$`)),
  code: 1,
});

test('status shows all that can hold a function up', async () => {
  const { fn } = await account();
  expect((await tablewake('status', 'enrich')).stdout).toMatch(
    /^enrich is deployed\.\n {2}Source +source\n {2}Revision +\S+\n {2}Mapping +Enabled\n$/,
  );
  fn.mapping!.enabled = false;
  await changeControl(fn.state, (control) => ({
    ...control,
    state: 'paused',
    pausedAt: Date.now() - 2 * 3_600_000,
    pausedByRollback: 'OnDeploy failed: Error: no rates',
    backfill: { since: 1, segments: 4 },
    parking: { since: 1 },
  }));
  const { stdout } = await tablewake('status', 'enrich');
  expect(stdout).toMatch(/Paused +since .*, for 2h/);
  expect(stdout).toMatch(/Rollback .*no rates\n.*"tablewake resume enrich"/);
  expect(stdout).toMatch(/Backfill +0 items so far, 0 of 4 segments done/);
  expect(stdout).toMatch(/Parked +Changes were saved/);
  expect(stdout).toMatch(/Mapping +Disabled, so no change .*\n.*update-event-source-mapping/);
  expect(await json('status', 'enrich')).toMatchObject({ parked: true, mapping: { state: 'Disabled' } });
  expect((await tablewake('list')).stdout).toBe(
    'enrich  paused  by a rollback, backfilling, has parked records\n',
  );
});

test("an operation fails with OnDeploy's error, and says so if it is stopped", async () => {
  const { aws } = await account(
    'function OnDeploy({ reason }) { if (reason === "resume") throw new Error("no rates"); }',
  );
  expect(await json('pause', 'enrich')).toEqual({ name: 'enrich', message: 'The function is paused.' });
  expect(await tablewake('resume', 'enrich')).toMatchObject({
    stderr: expect.stringMatching(
      /^enrich: OnDeploy failed: Error: no rates\n.*\nThe function stays paused\.\n$/,
    ),
    code: 1,
  });
  aws.states.hooks.add((state, _, { executionArn }) => state === 'Commit' && aws.states.stop(executionArn));
  expect(await tablewake('undeploy', 'enrich')).toEqual(oneLine(/undeploy was stopped \(ABORTED\)/));
});

test('on a terminal, an operation shows what it is waiting for', async () => {
  const { aws } = await account();
  const written = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  const shown = () => written.mock.calls.map(([text]) => String(text)).join('');
  const { isTTY } = process.stderr;
  onTestFinished(() => void Object.assign(process.stderr, { isTTY }));
  process.stderr.isTTY = true;
  aws.states.hooks.add(
    (state) =>
      state === 'Drain' && vi.waitUntil(() => shown().includes('until no handler is running'), PATIENTLY),
  );
  expect(await tablewake('pause', 'enrich')).toMatchObject({
    stdout: 'enrich: The function is paused.\n',
    stderr: expect.stringMatching(/\renrich: waiting until no handler is running \(\d+ s\)[^]*\r.\[K$/),
  });
});

test('logs shows what the Lambdas write, without metrics and routine lines', async () => {
  const { aws } = await account();
  const written = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  const telemetry = new JsonTelemetry('enrich');
  telemetry.log('two\nlines \x1b[2J', { handler: 'OnUpdate', id: 'a' });
  telemetry.report('error', 'OnUpdate failed', { id: 'b', error: 'Error: no price' });
  telemetry.metric('Handled', 1);
  telemetry.flush();
  const lines = [
    'START RequestId: 1 Version: 3\n',
    ...written.mock.calls.map(([text]) => String(text)),
    'REPORT RequestId: 1\tDuration: 5 ms\n',
    'REPORT RequestId: 2\tStatus: timeout\n',
  ];
  written.mockRestore();
  aws.services.set('logs', (_, { nextToken = '0' }: { nextToken?: string }) => ({
    events: [{ eventId: nextToken, timestamp: 0, message: lines[+nextToken] }],
    nextToken: +nextToken + 1 < lines.length ? String(+nextToken + 1) : undefined,
  }));
  expect((await tablewake('logs', 'enrich')).stdout.replaceAll('1970-01-01T00:00:00.000Z  ', '')).toBe(
    'OnUpdate a: two\n    lines \\u001b[2J\nERROR OnUpdate failed for b: Error: no price\nERROR REPORT RequestId: 2\tStatus: timeout\n',
  );
});

test('logs --follow prints each line once, and the SDK adds no warning', async () => {
  const { logGroup } = await account();
  const child = spawn(process.execPath, [...MAIN, 'logs', 'enrich', '--follow', '--json'], {
    env: { ...process.env, AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: undefined },
  });
  onTestFinished(async () => {
    if (child.kill()) await once(child, 'close');
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  for (const line of ['first', 'second']) {
    logGroup.log(line, {});
    await expect.poll(() => output, PATIENTLY).toMatch(new RegExp(`${line}.*\n`));
  }
  const messages = output
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line).message);
  expect(messages).toEqual(['The function is deployed.', 'first', 'second']);
});

test('a wrong name, and access that is denied anywhere, each give one line', async () => {
  const { aws } = await account();
  expect(await tablewake('pause', 'enrch')).toEqual(
    oneLine(/no function named enrch in eu-west-1\. It has enrich\./),
  );
  let denied = '';
  aws.interceptors.add(async ({ service, action }, proceed) => {
    if (!action.includes(denied)) return proceed();
    throw new AwsError(
      'AccessDeniedException',
      `User: ann is not authorized to perform: ${service}:${action}`,
    );
  });
  for (const [action, command] of [
    ['ListStateMachines', 'status'],
    ['GetItem', 'status'],
    ['event-source-mappings', 'status'],
    ['StartExecution', 'pause'],
    ['Scan', 'timers'],
    ['FilterLogEvents', 'logs'],
  ] as const) {
    denied = action;
    expect(await tablewake(command, 'enrich')).toEqual(
      oneLine(new RegExp(`Access denied: User: ann .*${action}`)),
    );
  }
});

test('--profile and --region choose the credentials and region as in the AWS CLI', async () => {
  workIn({
    config: '[profile ops]\nregion = ap-south-1\n[profile bare]\nregion = us-west-2\n',
    credentials: '[ops]\naws_access_key_id = OPS\naws_secret_access_key = dummy\n',
  });
  const scopes: string[] = [];
  signedIn(
    await serve(({ headers }, response) => {
      scopes.push(/Credential=(\w+)\/\d+\/([\w-]+)/.exec(headers.authorization!)!.slice(1).join(' '));
      response.end('{"stateMachines":[]}');
    }),
  );
  const warnings = vi.spyOn(console, 'warn');
  await tablewake('list', '--region', 'ca-central-1');
  environment({ AWS_REGION: undefined, AWS_DEFAULT_REGION: 'sa-east-1' });
  await tablewake('list');
  environment({ AWS_DEFAULT_REGION: undefined });
  expect((await tablewake('list', '--profile', 'ops')).stdout).toBe(
    'There are no functions in ap-south-1.\n',
  );
  expect(scopes).toEqual(['test ca-central-1', 'test sa-east-1', 'OPS ap-south-1']);
  expect(warnings).not.toHaveBeenCalled();

  expect(await tablewake('list')).toEqual(oneLine(/No AWS region is set\. Pass --region/));
  expect(await tablewake('list', '--region', 'no where')).toEqual(oneLine(/Region not accepted/));
  expect(await tablewake('list', '--profile', 'opz')).toEqual(oneLine(/profile opz does not exist/));
  expect(await tablewake('list', '--profile', 'bare')).toEqual(oneLine(/No AWS credentials .* profile bare/));
  environment({ AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined });
  expect(await tablewake('list', '--region', 'eu-west-1')).toEqual(
    oneLine(/No AWS credentials were found\./),
  );
});

test('expired credentials and a broken connection each give one line', async () => {
  workIn();
  const expired = '{"__type":"ExpiredTokenException","message":"The security token is expired"}';
  signedIn(await serve((_, response) => response.writeHead(400).end(expired)));
  expect(await tablewake('list')).toEqual(oneLine(/token is expired\. Sign in again/));
  signedIn(await serve(({ socket }) => socket.destroy()));
  expect(await tablewake('list')).toEqual(oneLine(/AWS cannot be reached/));
});

test('--local chooses among several by folder, and passes over one that was killed', async () => {
  const { aws } = await account();
  const gone = spawn(process.execPath, ['-e', '']);
  await once(gone, 'close');
  const note = (pid: number, folder: string, port = 0) =>
    writeFileSync(`tmp/tablewake-dev-${pid}.json`, JSON.stringify({ port, folder, startedAt: Date.now() }));
  note(gone.pid!, process.cwd());
  note(process.ppid, resolve('other'));
  expect(await json('list', '--local')).toMatchObject([{ name: 'enrich' }]);
  note(process.pid, resolve('another'), Number(new URL(aws.endpoint).port));
  expect(await tablewake('list', '--local')).toEqual(
    oneLine(/is running in .*other and in .*other\. Run this in/),
  );
});

test("dev's clock gives back the time that a drain skipped, and is never seen to run backwards", async () => {
  const { aws } = await account();
  const seen: number[] = [];
  aws.interceptors.add((_, proceed) => (seen.push(aws.timeline.now()), proceed()));
  await tablewake('pause', 'enrich', '--local');
  const ahead = async () => (await json('status', 'enrich', '--local')).clockAheadMs;
  const first = await ahead();
  expect(first).toBeGreaterThan(0);
  await expect.poll(ahead, { ...PATIENTLY, interval: 500 }).toBeLessThan(first);
  expect(seen).toEqual(seen.toSorted((a, b) => a - b));
});
