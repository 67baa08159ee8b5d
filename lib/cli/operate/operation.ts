import { UserError } from '../../core/errors.ts';
import type { Command } from '../../core/spec/request.ts';
import type { DeployedFunction } from '../../engine/admin/account.ts';
import { OperationError, type Progress } from '../../engine/admin/function-admin.ts';
import { INTERRUPTED, onInterrupt } from '../interruption.ts';
import { withProgress } from '../progress.ts';
import { print, printJson, warn } from '../terminal.ts';
import { commandLine, withFunction, type OperateOptions } from './connect.ts';

const PROGRESS: Record<Progress, string> = {
  started: 'starting',
  awaitingLock: 'waiting for another operation to end',
  draining: 'waiting until no handler is running',
  onDeploy: 'running OnDeploy',
  undoing: "undoing OnDeploy's writes",
  cleaning: 'cleaning up',
};

export function operate(kind: Command, name: string, options: OperateOptions): Promise<void> {
  return withFunction(name, options, async (fn) => say(name, await execute(kind, fn), options));
}

export function replay(name: string, options: OperateOptions): Promise<void> {
  return withFunction(name, options, async (fn) => {
    if (!(await fn.admin.hasFailures())) return say(name, 'There are no failures to replay.', options);
    await execute('replay', fn);
    const { state, hasFailures } = await withProgress(
      () => `${name}: replaying the failures`,
      () => fn.admin.replayEnded(),
    );
    if (state !== 'deployed') throw new UserError(`${name} was ${state} before the replay had ended.`);
    if (!hasFailures) return say(name, 'Every failure has been handled.', options);
    throw new UserError(
      `${name}: The replay has ended, and there are still failures. See ${commandLine('failures', name, options)}.`,
    );
  });
}

async function execute(kind: Command, { name, admin }: DeployedFunction): Promise<string> {
  let progress: Progress | undefined;
  const onProgress = (latest: Progress): void => {
    progress = latest;
  };
  using _ = onInterrupt(() => {
    if (progress) warn(`The ${kind} goes on without this command. "tablewake status" shows its outcome.`);
    process.exit(INTERRUPTED);
  });
  try {
    return await withProgress(
      () => `${name}: ${PROGRESS[progress ?? 'started']}`,
      () => admin.operate({ kind }, onProgress),
    );
  } catch (error) {
    throw error instanceof OperationError ? new UserError(`${name}: ${error.message}`) : error;
  }
}

function say(name: string, message: string, { json }: OperateOptions): void {
  if (json) printJson({ name, message });
  else print(`${name}: ${message}`);
}
