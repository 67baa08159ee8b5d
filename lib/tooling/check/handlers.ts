import { problem, type Problem } from './finding.ts';
import { createdGlobals } from './global-uses.ts';
import { HANDLERS } from './names.ts';
import { initialValue, isFunction, type ParsedScript } from './parsed-script.ts';

/** A script needs a handler, and one with a misspelt name would never be called. */
export function* missingHandlers(script: ParsedScript): Iterable<Problem> {
  const created = createdGlobals(script);
  const missing = [...HANDLERS].filter((name) => !script.topLevel.has(name) && !created.has(name));
  const severity = missing.length === HANDLERS.size ? 'error' : 'warning';
  const none = 'The script has no handler';

  let explained = false;
  for (const node of script.nodes) {
    const name =
      node.type === 'FunctionDeclaration' || node.type === 'VariableDeclarator' ? node.id : undefined;
    if (name?.type !== 'Identifier') continue;
    const handler = missing.find(
      (wanted) => wanted.toLowerCase() === name.name.toLowerCase().replaceAll('_', ''),
    );
    const variable = script.variable(name);
    if (!handler || !isFunction(initialValue(variable)) || variable!.references.some((use) => use.isRead()))
      continue;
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
