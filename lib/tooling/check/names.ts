import { runInNewContext } from 'node:vm';
import { UserError } from '../../core/errors.ts';
import type { Runtime } from '../../core/spec/spec.ts';
import { GLOBALS } from '../../runtimes/script/members.ts';
import { problem, type Advice, type Problem } from './finding.ts';
import type { ParsedScript } from './parsed-script.ts';

export type Bindings = Readonly<
  Record<string, { readonly kind: 'table' | 'url' | 'constant'; readonly access?: 'r' | 'rw' }>
>;

/** Throws one `UserError` for all the names that are invalid or taken. */
export function checkBindingNames(runtime: Runtime, names: string[]): void {
  const faults = names.flatMap((name) => nameFault(runtime, name) ?? []);
  if (faults.length > 0)
    throw new UserError(faults.map(({ message, remedy }) => `${message} ${remedy}`).join('\n'));
}

export function* bindingNameProblems(script: ParsedScript, bindings: Bindings): Iterable<Problem> {
  for (const name of Object.keys(bindings)) {
    const declaration = script.topLevel.get(name)?.identifiers[0];
    const fault = nameFault('script', name);
    if (fault) {
      yield problem('error', declaration ?? script.usesOf(name)[0]?.identifier, fault);
    } else if (declaration) {
      yield problem('error', declaration, {
        message: `The binding name "${name}" is taken by this top-level declaration.`,
        remedy: 'Rename one of them.',
      });
    }
  }
}

export const words = (text: string): ReadonlySet<string> => new Set(text.trim().split(/\s+/));

export const HANDLERS = words('OnDeploy OnUpdate OnDelete');
export const SCRIPT_GLOBALS: ReadonlySet<string> = new Set(GLOBALS);
const MODULE_CONTEXT = words('source log signal now createTimer cancelTimer');
const RESERVED_WORDS = words(`
  arguments await break case catch class const continue debugger default delete do else enum export extends
  false finally for function if implements import in instanceof interface let new null package private
  protected public return static super switch this throw true try typeof var void while with yield`);
/** Lambda's Node has these, though the Node that runs the check may not. */
const RECENT_BUILT_INS = words('Iterator Float16Array DisposableStack AsyncDisposableStack SuppressedError');

let emptyRealm: object | undefined;

export function isBuiltIn(name: string): boolean {
  emptyRealm ??= runInNewContext('globalThis') as object;
  // V8 gives every realm a console, which is no part of the language.
  return (name in emptyRealm && name !== 'console') || RECENT_BUILT_INS.has(name);
}

function nameFault(runtime: Runtime, name: string): Advice | undefined {
  const subject = `The binding name ${JSON.stringify(name)}`;
  if (!/^[\p{ID_Start}$_][\p{ID_Continue}$]*$/u.test(name)) {
    return {
      message: `${subject} is not a JavaScript identifier.`,
      remedy: 'Use letters, digits, _ and $, and do not start with a digit.',
    };
  }
  const owner = ownerOf(runtime, name);
  return owner
    ? { message: `${subject} is taken: it is ${owner}.`, remedy: 'Rename the binding.' }
    : undefined;
}

function ownerOf(runtime: Runtime, name: string): string | undefined {
  if (RESERVED_WORDS.has(name)) return 'a reserved word';
  if (runtime === 'script' ? isBuiltIn(name) : name in Object.prototype) return 'a JavaScript built-in';
  if (runtime === 'module') return MODULE_CONTEXT.has(name) ? "part of every handler's context" : undefined;
  if (HANDLERS.has(name)) return 'the name of a handler';
  return SCRIPT_GLOBALS.has(name) ? 'a global that every script has' : undefined;
}
