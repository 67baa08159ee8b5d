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

/** Matches a name that is followed by `=`, unless it is a property. */
const ASSIGNED_NAME = /(?<![\p{ID_Continue}$.])[\p{ID_Start}$_][\p{ID_Continue}$]*(?=\s*=[^=])/gu;

/** Taken before the script's `Date.now` replaces it. */
const systemNow = Date.now;

type Handler = (...args: unknown[]) => unknown;

/**
 * Runs a script in this thread's own global scope. A separate `vm` context would make globals slow, and the arrays,
 * dates and errors that the runtime makes would fail the script's `instanceof`. This is not a security boundary.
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

  /** Runs the script's top level, and returns the names of its functions. */
  load(): ReadonlySet<string> {
    const globals = globalThis as Record<string, unknown>;
    removeNodeGlobals(globals);
    Object.assign(globals, scriptGlobals(this));
    stringifyExactly();
    // Whatever differs from this once the top level has run is the script's own.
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

  /** Calls the trigger's handler, and returns what it threw, if anything. */
  call(trigger: Trigger, operations: Operations): SerializedError | undefined {
    const timers = new CallTimers(
      trigger.eventId,
      this.revision.spec.settings.timerContextBytes,
      EventingError,
    );
    this.current = { trigger, operations, timers };
    try {
      // The engine asks only for handlers that `load` named.
      const handler = this.functions.get(handlerOf(trigger))!;
      handler(...handlerArguments(trigger, this.revision));
      return undefined;
    } catch (thrown) {
      return withScriptFramesOnly(serializeError(thrown), this.script.file);
    } finally {
      this.current = undefined;
    }
  }
}

/** Leaves only the globals that the language defines, which are those of a new context. */
function removeNodeGlobals(globals: Record<string, unknown>): void {
  const standard = new Set(runInNewContext('Object.getOwnPropertyNames(globalThis)') as string[]);
  for (const name of Object.getOwnPropertyNames(globals)) {
    if (!standard.has(name)) delete globals[name];
  }
}

function withScriptFramesOnly({ error, stack }: SerializedError, file: string): SerializedError {
  const lines = stack?.split('\n').filter((line) => !line.startsWith('    at ') || line.includes(file));
  return { error, stack: lines?.join('\n') };
}

/**
 * A function declared with `const` or `let` is not a property of the global object, so its name is looked for in
 * the text. This may find too many names, which does no harm.
 */
function lexicalNames(source: string): string[] {
  return /\b(?:const|let)\b/.test(source) ? (source.match(ASSIGNED_NAME) ?? []) : [];
}

/** The value of a top-level name, or undefined if there is no such name. */
function lookUp(name: string): unknown {
  try {
    return Object.hasOwn(globalThis, name) ? Reflect.get(globalThis, name) : runInThisContext(name);
  } catch {
    return undefined;
  }
}
