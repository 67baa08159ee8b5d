import type { Function as FunctionNode } from 'estree';
import { resolve } from 'node:path';
import { UserError } from '../../core/errors.ts';
import { ENTRY_POINTS } from '../../runtimes/module/check.ts';
import type { Definition } from '../../runtimes/module/define.ts';
import { outputText } from '../bundle/bundle.ts';
import { bundleUserCode } from '../bundle/module.ts';
import { parseModule } from '../check/parse.ts';
import { isFunction, type ParsedScript } from '../check/parsed-script.ts';
import { usesWholeDocument } from './document.ts';
import { ANY_EFFECT, type CodeEffects, type Effect } from './effects.ts';
import { findDefinition } from './find-definition.ts';
import { Flow } from './flow.ts';
import { handlerEffects, type ModuleHandler } from './handler.ts';
import { handlerMayReachOut, mayReachOut } from './own-clients.ts';

const UNKNOWN: CodeEffects = {
  inCalls: () => ANY_EFFECT,
  anywhere: () => ANY_EFFECT,
  isDeclaredReadOnly: () => false,
  mayHaveOwnClients: true,
  usesWholeDocument: true,
};

/** Reads a module together with the user's files that it imports. It runs none of them. */
export function moduleFileEffects(file: string): CodeEffects {
  const text = bundleWithoutPackages(file);
  const script = text === undefined ? undefined : parseModule(text);
  if (!script) return UNKNOWN;
  const mayHaveOwnClients = mayReachOut(script);
  const definition = findDefinition(new Flow(script));
  // Only `eval` sees local variables, and so only it can reach a handler's context or the definition.
  if (!definition || script.usesOf('eval').length > 0) return { ...UNKNOWN, mayHaveOwnClients };

  const { handlers, isDeclaredReadOnly } = definition;
  return { ...UNKNOWN, ...(handlers && combinedEffects(handlers)), isDeclaredReadOnly, mayHaveOwnClients };
}

/** Reads the text of each handler. What a handler takes from the scopes around it cannot be seen. */
export function definitionEffects({ declaration, handlers }: Definition): CodeEffects {
  const names = [...Object.values(ENTRY_POINTS), ...Object.keys(declaration.timers ?? {})];
  const parsed = names.flatMap((name) => (handlers[name] ? parseHandler(name, handlers[name]) : []));
  return {
    ...combinedEffects(parsed),
    isDeclaredReadOnly: (binding) =>
      (binding === 'source' ? declaration.source : declaration.bindings?.[binding])?.kind === 'table',
    mayHaveOwnClients: parsed.some(({ code }) => !code || handlerMayReachOut(code.flow.script)),
  };
}

function combinedEffects(
  handlers: readonly ModuleHandler[],
): Pick<CodeEffects, 'inCalls' | 'anywhere' | 'usesWholeDocument'> {
  const onUpdate = handlers.find(({ name }) => name === 'onUpdate')?.code;
  const all = handlers.map((handler) => ({ name: handler.name, effectsOn: handlerEffects(handler) }));
  const inCalls = all.filter(({ name }) => name !== 'onDeploy');
  return {
    inCalls: (binding): Effect[] => inCalls.flatMap(({ effectsOn }) => effectsOn(binding)),
    anywhere: (binding): Effect[] => all.flatMap(({ effectsOn }) => effectsOn(binding)),
    usesWholeDocument: !onUpdate || usesWholeDocument(onUpdate.flow, onUpdate.fn),
  };
}

/**
 * Packages and JSON files stay outside, so the time that this takes does not grow with them. A package counts as a client of the
 * module's own, and a binding that is passed to one as both read and written.
 */
function bundleWithoutPackages(file: string): string | undefined {
  try {
    const result = bundleUserCode({
      entryPoints: [resolve(file)],
      alias: {},
      banner: {},
      external: ['tablewake', '*.json'],
      packages: 'external',
      write: false,
    });
    return outputText(result);
  } catch (error) {
    // The bundle that is deployed has the same mistake, and its build reports it.
    if (error instanceof UserError) return undefined;
    throw error;
  }
}

function parseHandler(name: string, handler: (...args: never[]) => unknown): ModuleHandler {
  const text = Function.prototype.toString.call(handler);
  // The text of a method is no expression, unless it is inside an object.
  const script = parseModule(`(${text})`) ?? parseModule(`({${text}})`);
  const fn = script && outermostFunction(script);
  if (!script || !fn || script.usesOf('eval').length > 0) return { name };
  return { name, code: { flow: new Flow(script), fn } };
}

function outermostFunction(script: ParsedScript): FunctionNode | undefined {
  return script.nodes.find((node) => isFunction(node));
}
