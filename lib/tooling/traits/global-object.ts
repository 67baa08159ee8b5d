import type { Node } from 'estree';
import { HANDLERS, isBuiltIn, SCRIPT_GLOBALS } from '../check/names.ts';
import { propertyName, type ParsedScript } from '../check/parsed-script.ts';
import { isInClass, mayCompileCode, ownerOf } from './syntax.ts';

/** Whether a script may reach a binding, or one of its own functions, without writing its name as a variable. */
export function reachesGlobalsUnnamed(script: ParsedScript, bindings: ReadonlySet<string>): boolean {
  if (script.usesOf('globalThis').length > 0) return true;
  return script.nodes.some((node) => {
    if (node.type === 'WithStatement') return true;
    if (node.type === 'ThisExpression') return mayExposeGlobals(script, node, bindings);
    return isArgumentsCallee(node) || mayCompileCode(script, node);
  });
}

/**
 * Outside a class, `this` is the global object whenever a function is called without a receiver. That is harmless in
 * `this.name` as long as no global has that name, which is how constructors and methods mostly use it.
 */
function mayExposeGlobals(script: ParsedScript, node: Node, bindings: ReadonlySet<string>): boolean {
  if (!ownerOf(script, node)) return true;
  if (isInClass(script, node)) return false;

  const member = script.memberOf(node);
  const name = member && propertyName(member);
  if (name === undefined) return true;
  return (
    isBuiltIn(name) || [bindings, script.topLevel, SCRIPT_GLOBALS, HANDLERS].some((set) => set.has(name))
  );
}

function isArgumentsCallee(node: Node): boolean {
  if (node.type !== 'MemberExpression' || propertyName(node) !== 'callee') return false;
  return node.object.type === 'Identifier' && node.object.name === 'arguments';
}
