import { runInNewContext, runInThisContext } from 'node:vm';
import { CallTimers } from '../bindings/timers.ts';
import type { Operations } from '../../engine/calls/operations.ts';
import { serializeError, type SerializedError } from '../../core/serialized-error.ts';
import { handlerOf, type Trigger } from '../../core/trigger.ts';
import type { Revision } from '../../engine/state/control.ts';
import { handlerArguments } from './arguments.ts';
import { EventingError } from './globals/errors.ts';
import { stringifyExactly } from './globals/exact-json.ts';
import { scriptGlobals } from './globals/globals.ts';
import type { Running, RealmView } from './globals/realm-view.ts';
import type { ScriptSource } from './messages.ts';

const ASSIGNED_NAME = /(?<![\p{ID_Continue}$.])[\p{ID_Start}$_][\p{ID_Continue}$]*(?=\s*=[^=])/gu;

/** Taken before the script's `Date.now` replaces it. */
const systemNow = Date.now;

type Handler = (...args: unknown[]) => unknown;

/**
 * Makes this thread's global scope the script's. Sharing it means that arrays, dates and errors made for the
 * script are its own kind, and that globals are as quick as anywhere. It is no security boundary.
 */
export class Realm implements RealmView {
  /** How far the host's clock is ahead of the system's. */
  skew = 0;
  readonly functions = new Map<string, Handler>();
  readonly mentionsXattrs: boolean;
  private current?: Running;

  constructor(
    private readonly script: ScriptSource,
    readonly revision: Revision,
  ) {
    this.mentionsXattrs = script.source.includes('xattrs');
  }

  get running(): Running {
    if (this.current) return this.current;
    throw new EventingError('Bindings and timers work only inside a handler. Move this code into OnDeploy.');
  }

  get operations(): Operations | undefined {
    return this.current?.operations;
  }

  now(): number {
    return systemNow() + this.skew;
  }

  /** Runs the top level, and gives the names of its functions. */
  load(): ReadonlySet<string> {
    const globals = globalThis as Record<string, unknown>;
    const standard = new Set(runInNewContext('Object.getOwnPropertyNames(globalThis)') as string[]);
    for (const name of Object.getOwnPropertyNames(globals)) if (!standard.has(name)) delete globals[name];
    Object.assign(globals, scriptGlobals(this));
    stringifyExactly();
    const given = new Map(Object.getOwnPropertyNames(globals).map((name) => [name, globals[name]]));

    const { source, file } = this.script;
    runInThisContext(source, { filename: file, timeout: this.revision.spec.settings.onDeployTimeoutMs });
    for (const name of new Set([...Object.keys(globals), ...lexicalNames(source)])) {
      const value = lookUp(name);
      if (typeof value === 'function' && value !== given.get(name))
        this.functions.set(name, value as Handler);
    }
    return new Set(this.functions.keys());
  }

  call(trigger: Trigger, operations: Operations): SerializedError | undefined {
    const timers = new CallTimers(
      trigger.eventId,
      this.revision.spec.settings.timerContextBytes,
      EventingError,
    );
    this.current = { trigger, operations, timers };
    try {
      const handler = this.functions.get(handlerOf(trigger))!;
      handler(...handlerArguments(trigger, this.revision));
      return undefined;
    } catch (thrown) {
      const { error, stack } = serializeError(thrown);
      const frames = stack
        ?.split('\n')
        .filter((line) => !line.startsWith('    at ') || line.includes(this.script.file));
      return { error, stack: frames?.join('\n') };
    } finally {
      this.current = undefined;
    }
  }
}

/** `const f = …` makes no property of the global object. This may find too many names, which does no harm. */
function lexicalNames(source: string): string[] {
  return /\b(?:const|let)\b/.test(source) ? (source.match(ASSIGNED_NAME) ?? []) : [];
}

function lookUp(name: string): unknown {
  try {
    return Object.hasOwn(globalThis, name) ? Reflect.get(globalThis, name) : runInThisContext(name);
  } catch {
    return undefined;
  }
}
