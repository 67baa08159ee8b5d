import { UserError } from '../../core/errors.ts';
import type { BindingSpec } from '../../core/spec/spec.ts';
import type { Declaration, Definition } from './define.ts';

/** A module's entry points, by their names in a script. */
export const ENTRY_POINTS: Readonly<Record<string, string>> = {
  OnDeploy: 'onDeploy',
  OnUpdate: 'onUpdate',
  OnDelete: 'onDelete',
};

const KIND_WORDS = {
  table: 'a table',
  writableTable: 'a writable table',
  url: 'a URL',
  constant: 'a constant',
};

/** Checks a module's default export. It finds the mistakes that the types would, for a module that has none. */
export function checkDefinition(exported: unknown): Definition {
  const { declaration, handlers } = (exported ?? {}) as Partial<Definition>;
  if (!declaration?.source || !handlers)
    throw new UserError('The module must have "export default defineFunction({ source: table() }, { … })".');
  const entryPoints = Object.values(ENTRY_POINTS);
  const timers = Object.keys(declaration.timers ?? {});
  for (const name of timers) {
    if (entryPoints.includes(name) || Object.hasOwn(ENTRY_POINTS, name))
      throw new UserError(`A timer cannot be named ${name}. Rename it.`);
    if (typeof handlers[name] !== 'function')
      throw new UserError(`The timer ${name} has no callback. Add a handler of that name.`);
  }
  const stray = Object.keys(handlers).find((name) => !entryPoints.includes(name) && !timers.includes(name));
  if (stray)
    throw new UserError(
      `The handler ${stray} is neither a declared timer nor one of ${entryPoints.join(', ')}. Rename or declare it.`,
    );
  const notCallable = entryPoints.find(
    (name) => handlers[name] !== undefined && typeof handlers[name] !== 'function',
  );
  if (notCallable) throw new UserError(`The handler ${notCallable} must be a function.`);
  if (!entryPoints.some((name) => handlers[name]))
    throw new UserError(`The module needs at least one of ${entryPoints.join(', ')}.`);
  return { declaration, handlers };
}

/** Refuses bindings that are not what the module declares. */
export function checkDeclaredBindings(
  { bindings: declared = {} }: Declaration,
  given: Readonly<Record<string, BindingSpec>>,
): void {
  for (const [name, { kind }] of Object.entries(declared)) {
    const binding = Object.hasOwn(given, name) ? given[name] : undefined;
    if (!binding)
      throw new UserError(
        `The module declares the binding ${name} as ${KIND_WORDS[kind]}, but none is given. Add it to "bindings".`,
      );
    const actual = binding.kind === 'table' && binding.access === 'rw' ? 'writableTable' : binding.kind;
    if (actual === kind || (kind === 'table' && actual === 'writableTable')) continue;
    const actualWords = actual === 'table' ? 'a read-only table' : KIND_WORDS[actual];
    throw new UserError(
      `The module declares the binding ${name} as ${KIND_WORDS[kind]}, but it is given ${actualWords}. Change one of them.`,
    );
  }
  const extra = Object.keys(given).find((name) => !Object.hasOwn(declared, name));
  if (extra)
    throw new UserError(
      `The binding ${extra} is given, but the module does not declare it. Declare it in defineFunction, or remove it.`,
    );
}
