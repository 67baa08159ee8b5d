import { UserError } from '../../core/errors.ts';
import type { Apply, Request } from '../../core/spec/request.ts';
import type { FunctionSpec } from '../../core/spec/spec.ts';
import type { Control, Operation, Revision } from '../state/control.ts';
import { revisionId, type ResolvedRevision } from './resolve-revision.ts';

export type Decision =
  /** The request needs no operation. `control` is the row to write, if any. */
  | { readonly message: string; readonly control?: Control }
  /** The request needs the gate shut, and begins this operation. */
  | { readonly begin: Pick<Operation, 'goal' | 'candidate' | 'rollback'> };

type Resolve = (spec: FunctionSpec) => Promise<ResolvedRevision>;

/** Decides what a request means for a function whose lock is free. It refuses by throwing a `UserError`. */
export async function decide(
  request: Request,
  control: Control,
  resolve: Resolve,
  now: number,
): Promise<Decision> {
  const { state, revision, wiring } = control;
  const refusal = (remedy: string): UserError =>
    new UserError(`Cannot ${request.kind}: the function is ${state}. ${remedy}`);
  const runStoredRevision = async (): Promise<Decision> => {
    if (!revision || !wiring) throw refusal('It has no revision yet: deploy its stack first.');
    const resolved = await resolve(revision.spec);
    return { begin: { goal: 'deployed', candidate: { ...resolved, wiring } } };
  };
  switch (request.kind) {
    case 'apply':
      return decideApply(request, control, resolve, now);
    case 'deploy':
      if (state === 'deployed') return { message: 'Already deployed.' };
      if (state === 'paused') throw refusal('Resume it instead.');
      return runStoredRevision();
    case 'resume':
      if (state === 'deployed') return { message: 'Already running.' };
      if (state === 'undeployed') throw refusal('Deploy it instead.');
      return runStoredRevision();
    case 'pause':
      if (state === 'paused') return { message: 'Already paused.' };
      if (state === 'undeployed') throw refusal('There is nothing to pause.');
      return { begin: { goal: 'paused' } };
    case 'undeploy':
      if (state === 'undeployed') return { message: 'Already undeployed.' };
      return { begin: { goal: 'undeployed' } };
    case 'replay':
      if (state !== 'deployed') {
        const command = state === 'paused' ? 'resume' : 'deploy';
        throw refusal(`Only a running function takes its failures again: ${command} it first.`);
      }
      return {
        message: 'Replaying the failures.',
        control: { ...control, replay: { since: now }, epoch: control.epoch + 1 },
      };
    default:
      // A `reconcile` only finishes a stopped operation, and the free lock shows that none is left.
      return { message: 'Nothing was left unfinished.' };
  }
}

async function decideApply(apply: Apply, control: Control, resolve: Resolve, now: number): Promise<Decision> {
  const { spec, wiring } = apply;
  // A new resource starts afresh, even if its state table remembers a revision that was undeployed.
  const committed = apply.create && control.state === 'undeployed' ? undefined : control.revision;
  if (committed?.id === revisionId(spec)) {
    const revision = await withFreshSchemas(committed, spec, resolve);
    return {
      message: `The revision is unchanged, and ${control.state}.`,
      control: { ...control, wiring, revision },
    };
  }
  try {
    return await decideNewRevision(apply, control, committed, resolve);
  } catch (error) {
    if (!apply.rollback || !(error instanceof UserError)) throw error;
    const revision = { id: revisionId(spec), spec, tables: { ...committed?.tables }, describedAt: now };
    return {
      message: error.message,
      control: afterFailedRollback(control, { revision, wiring }, error.message, now),
    };
  }
}

/** The tables may have gained an index or a TTL. If they cannot be described, the known schemas stand. */
async function withFreshSchemas(
  committed: Revision,
  spec: FunctionSpec,
  resolve: Resolve,
): Promise<Revision> {
  const fresh = await resolve(spec).catch(() => undefined);
  const changed = fresh && JSON.stringify(fresh.revision.tables) !== JSON.stringify(committed.tables);
  return changed ? fresh.revision : committed;
}

async function decideNewRevision(
  { spec, wiring, rollback, failed }: Apply,
  control: Control,
  committed: Revision | undefined,
  resolve: Resolve,
): Promise<Decision> {
  const { state } = control;
  if (failed !== undefined) throw new UserError(failed);
  if (committed && state !== 'undeployed' && committed.spec.source.streamArn !== spec.source.streamArn) {
    throw new UserError(
      `The source's stream has been replaced, so changes still in the old one would be lost. Run "tablewake undeploy ${spec.name}", deploy the stack again, then run "tablewake deploy ${spec.name}".`,
    );
  }
  const resolved = await resolve(spec);
  if (!committed || state === 'deployed')
    return { begin: { goal: 'deployed', candidate: { ...resolved, wiring }, rollback } };

  // An operator has stopped the function, and deploying its stack does not overrule that.
  const command = state === 'paused' ? 'resume' : 'deploy';
  return {
    message: `The new revision is stored, and the function stays ${state}. Its OnDeploy runs at the next ${command}.`,
    control: { ...control, wiring, revision: resolved.revision },
  };
}

/**
 * The control row after a stack rollback whose revision could not pass the gate. The function cannot stay on the
 * committed revision, because the stack is about to delete that revision's Lambda versions. So the rollback's
 * revision is stored, and a running function is paused until an operator resumes it.
 */
export function afterFailedRollback(
  control: Control,
  target: Pick<Control, 'revision' | 'wiring'>,
  error: string,
  now: number,
): Control {
  const next = { ...control, revision: target.revision, wiring: target.wiring, epoch: control.epoch + 1 };
  if (control.state !== 'deployed') return next;
  return { ...next, state: 'paused', pausedAt: now, pausedByRollback: error };
}
