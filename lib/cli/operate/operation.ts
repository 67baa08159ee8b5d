import { DescribeExecutionCommand, StartExecutionCommand } from '@aws-sdk/client-sfn';
import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import { FAILURES } from '../../engine/calls/failures.ts';
import { SECOND } from '../../core/clock.ts';
import { ignore } from '../../core/deferred.ts';
import { UserError } from '../../core/errors.ts';
import type { Command, Request, ExecutionResult } from '../../core/spec/request.ts';
import { readControl, type Control } from '../../engine/state/control.ts';
import { INTERRUPTED, onInterrupt } from '../interruption.ts';
import { withProgress } from '../progress.ts';
import { print, printJson, warn } from '../terminal.ts';
import { withTarget, type Account, type DeployedFunction, type TargetOptions } from './account.ts';

export function operate(kind: Command, name: string, options: TargetOptions): Promise<void> {
  return withTarget(name, options, async (target, account) => {
    const message = await execute(kind, target, account);
    if (options.json) printJson({ name, message });
    else print(`${name}: ${message}`);
  });
}

/** Waits for the outcome, which comes after the operation itself has ended. */
export function replay(name: string, options: TargetOptions): Promise<void> {
  return withTarget(name, options, async (target, account) => {
    const anyKept = async (): Promise<boolean> => (await target.state.first(FAILURES, 1)).length > 0;
    const say = (message: string): void =>
      options.json ? printJson({ name, message }) : print(`${name}: ${message}`);
    if (!(await anyKept())) return say('There are no failures to replay.');
    await execute('replay', target, account);
    const { state } = await withProgress(
      () => `${name}: replaying the failures`,
      () =>
        poll(async () => {
          const control = await readControl(target.state);
          return control.replay && control.state === 'deployed' ? undefined : control;
        }),
    );
    if (state !== 'deployed') throw new UserError(`${name} was ${state} before the replay had ended.`);
    if (!(await anyKept())) return say('Every failure has been handled.');
    throw new UserError(
      `${name}: The replay has ended, and there are still failures. See "tablewake failures ${name}${options.local ? ' --local' : ''}".`,
    );
  });
}

async function execute(kind: Command, target: DeployedFunction, { states }: Account): Promise<string> {
  const { executionArn } = await states.send(
    new StartExecutionCommand({
      stateMachineArn: target.stateMachine,
      name: `${kind}-${randomUUID()}`,
      input: JSON.stringify({ kind } satisfies Request),
    }),
  );
  using _ = onInterrupt(() => {
    warn(`The ${kind} goes on without this command. "tablewake status" shows its outcome.`);
    process.exit(INTERRUPTED);
  });

  let phase = 'starting';
  const { status, output, cause, error } = await withProgress(
    () => `${target.name}: ${phase}`,
    () =>
      poll(async () => {
        const execution = await states.send(new DescribeExecutionCommand({ executionArn }));
        if (execution.status !== 'RUNNING') return execution;
        // Progress is a courtesy: failing to read it must not hide the outcome.
        const control = await readControl(target.state).catch(ignore);
        phase = (control && phaseOf(control, executionArn!)) ?? phase;
        return undefined;
      }),
  );
  if (status === 'SUCCEEDED') return (JSON.parse(output!) as ExecutionResult).message;
  const stopped = `The ${kind} was stopped (${status}). The next operation undoes what it left unfinished.`;
  throw new UserError(`${target.name}: ${(status === 'FAILED' && (cause ?? error)) || stopped}`);
}

function phaseOf({ operation }: Control, execution: string): string | undefined {
  if (!operation) return undefined;
  if (operation.holder !== execution) return 'waiting for another operation to end';
  if (operation.phase === 'undoing') return "undoing OnDeploy's writes";
  if (operation.phase === 'cleaning') return 'cleaning up';
  return operation.claim ? 'running OnDeploy' : 'waiting until no handler is running';
}

async function poll<T>(look: () => Promise<T | undefined>): Promise<T> {
  for (let wait = 50; ; wait = Math.min(wait * 1.5, SECOND)) {
    await setTimeout(wait);
    const found = await look();
    if (found !== undefined) return found;
  }
}
