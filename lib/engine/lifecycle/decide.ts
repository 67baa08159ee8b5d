import { UserError } from '../../core/errors.ts';
import type { FunctionSpec } from '../../core/spec/spec.ts';
import type { Control, Operation } from '../state/control.ts';
import type { Apply, Request } from '../../core/spec/request.ts';
import { revisionId, type Resolved } from './revision.ts';

export type Decision =
  /** Nothing needs the gate shut: `control` is the row to write, if any. */
  | { readonly message: string; readonly control?: Control }
  | { readonly begin: Pick<Operation, 'goal' | 'candidate' | 'rollback'> };

type Resolve = (spec: FunctionSpec) => Promise<Resolved>;

/** What a request means for a function that no operation holds. It throws `UserError` to refuse. */
export async function decide(
  request: Request,
  control: Control,
  resolve: Resolve,
  now: number,
): Promise<Decision> {
  const { state, revision, wiring } = control;
  const refuse = (remedy: string): never => {
    throw new UserError(`Cannot ${request.kind}: the function is ${state}. ${remedy}`);
  };
  const gate = async (): Promise<Decision> => {
    if (!revision || !wiring) return refuse('It has no revision yet: deploy its stack first.');
    return { begin: { goal: 'deployed', candidate: { ...(await resolve(revision.spec)), wiring } } };
  };
  switch (request.kind) {
    case 'apply':
      return apply(request, control, resolve, now);
    case 'deploy':
      return state === 'undeployed'
        ? gate()
        : state === 'paused'
          ? refuse('Resume it instead.')
          : { message: 'Already deployed.' };
    case 'resume':
      return state === 'paused'
        ? gate()
        : state === 'undeployed'
          ? refuse('Deploy it instead.')
          : { message: 'Already running.' };
    case 'pause':
      return state === 'deployed'
        ? { begin: { goal: 'paused' } }
        : state === 'paused'
          ? { message: 'Already paused.' }
          : refuse('There is nothing to pause.');
    case 'undeploy':
      return state === 'undeployed' ? { message: 'Already undeployed.' } : { begin: { goal: 'undeployed' } };
    case 'replay':
      if (state !== 'deployed')
        refuse(
          `Only a running function takes its failures again: ${state === 'paused' ? 'resume' : 'deploy'} it first.`,
        );
      return {
        message: 'Replaying the failures.',
        control: { ...control, replay: { since: now }, epoch: control.epoch + 1 },
      };
    default:
      return { message: 'Nothing was left unfinished.' };
  }
}

async function apply(
  { spec, wiring, rollback, failed, create }: Apply,
  control: Control,
  resolve: Resolve,
  now: number,
): Promise<Decision> {
  const { state } = control;
  const committed = create && state === 'undeployed' ? undefined : control.revision;
  if (committed?.id === revisionId(spec)) {
    // The tables may have gained an index or a TTL. If they cannot be described, what was known stands.
    const fresh = await resolve(spec).catch(() => undefined);
    const changed = fresh && JSON.stringify(fresh.revision.tables) !== JSON.stringify(committed.tables);
    return {
      message: `The revision is unchanged, and ${state}.`,
      control: { ...control, wiring, revision: changed ? fresh.revision : committed },
    };
  }
  try {
    if (failed !== undefined) throw new UserError(failed);
    if (committed && state !== 'undeployed' && committed.spec.source.streamArn !== spec.source.streamArn) {
      throw new UserError(
        `The source's stream has been replaced, so changes still in the old one would be lost. Run "tablewake undeploy ${spec.name}", deploy the stack again, then run "tablewake deploy ${spec.name}".`,
      );
    }
    const resolved = await resolve(spec);
    if (!committed || state === 'deployed')
      return { begin: { goal: 'deployed', candidate: { ...resolved, wiring }, rollback } };
    const message = `The new revision is stored, and the function stays ${state}. Its OnDeploy runs at the next ${state === 'paused' ? 'resume' : 'deploy'}.`;
    return { message, control: { ...control, wiring, revision: resolved.revision } };
  } catch (error) {
    if (!rollback || !(error instanceof UserError)) throw error;
    const revision = { id: revisionId(spec), spec, tables: { ...committed?.tables }, describedAt: now };
    return {
      message: error.message,
      control: afterFailedRollback(control, { revision, wiring }, error.message, now),
    };
  }
}

/** The Lambda versions of the committed revision are about to be deleted, so there is no going back to it. */
export function afterFailedRollback(
  control: Control,
  target: Pick<Control, 'revision' | 'wiring'>,
  error: string,
  now: number,
): Control {
  const next = { ...control, revision: target.revision, wiring: target.wiring, epoch: control.epoch + 1 };
  return control.state === 'deployed'
    ? { ...next, state: 'paused', pausedAt: now, pausedByRollback: error }
    : next;
}
