import type { Identifier, Node } from 'estree';
import { problem, type Problem } from './finding.ts';
import { createdGlobals } from './global-uses.ts';
import { HANDLERS } from './names.ts';
import { initialValue, isFunction, readsOf, type ParsedScript } from './parsed-script.ts';

/** Reports a script that has no handler, and functions that were meant as one but are misspelt or nested. */
export function* missingHandlers(script: ParsedScript): Iterable<Problem> {
  const created = createdGlobals(script);
  const missing = [...HANDLERS].filter((name) => !script.topLevel.has(name) && !created.has(name));
  const severity = missing.length === HANDLERS.size ? 'error' : 'warning';
  const none = 'The script has no handler';

  let explained = false;
  for (const node of script.nodes) {
    const name = declaredName(node);
    if (!name) continue;
    const spelling = name.name.toLowerCase().replaceAll('_', '');
    const handler = missing.find((wanted) => wanted.toLowerCase() === spelling);
    if (!handler || !isUnusedFunction(script, name)) continue;
    explained = true;
    yield problem(severity, name, {
      message:
        severity === 'error' ? `${none}: ${name.name} is never called.` : `${name.name} is never called.`,
      remedy: name.name === handler ? 'Move it to the top level of the script.' : `Rename it to ${handler}.`,
    });
  }
  if (severity === 'error' && !explained) {
    yield problem('error', undefined, {
      message: `${none}.`,
      remedy: 'Define a top-level function OnUpdate(doc, meta), OnDelete(meta, options) or OnDeploy(action).',
    });
  }
}

function declaredName(node: Node): Identifier | undefined {
  if (node.type !== 'FunctionDeclaration' && node.type !== 'VariableDeclarator') return undefined;
  return node.id.type === 'Identifier' ? node.id : undefined;
}

function isUnusedFunction(script: ParsedScript, name: Identifier): boolean {
  const variable = script.variable(name);
  return isFunction(initialValue(variable)) && readsOf(variable).length === 0;
}
