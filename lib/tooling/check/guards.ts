import type { Node } from 'estree';
import { isFunction, type ParsedScript } from './parsed-script.ts';

/** The signs that a script expects an operation to fail, or a name to be missing. */
export interface Guards {
  /** In a `try` that has a `catch`, or in a helper that is only called from one. */
  readonly isCaught: (node: Node) => boolean;
  /** In any `try`, in a `with`, or on a branch that `typeof` of an undeclared name chooses. */
  readonly isTentative: (node: Node) => boolean;
}

export function findGuards(script: ParsedScript): Guards {
  const probing = new Set<Node>();
  for (const { identifier } of [...script.globals.values()].flat()) {
    if (!isProbed(script, identifier)) continue;
    for (let node: Node | undefined = identifier; node && !probing.has(node); node = script.parent(node))
      probing.add(node);
  }
  const isCaught = guardedBy(
    script,
    (node, parent) => parent.type === 'TryStatement' && parent.block === node && !!parent.handler,
  );
  const isTentative = guardedBy(script, (node, parent) => {
    if (parent.type === 'TryStatement') return parent.block === node;
    if (parent.type === 'WithStatement') return parent.body === node;
    if (parent.type === 'LogicalExpression') return parent.right === node && probing.has(parent.left);
    const branches = parent.type === 'IfStatement' || parent.type === 'ConditionalExpression';
    return branches && parent.test !== node && probing.has(parent.test);
  });
  return { isCaught, isTentative };
}

export function isProbed(script: ParsedScript, node: Node): boolean {
  const parent = script.parent(node);
  return parent?.type === 'UnaryExpression' && parent.operator === 'typeof';
}

function guardedBy(
  script: ParsedScript,
  guards: (node: Node, parent: Node) => boolean,
): (node: Node) => boolean {
  const isGuarded: (node: Node) => boolean = script.surroundings((node, parent) => {
    if (parent && guards(node, parent)) return true;
    return (isFunction(node) && script.isOnlyCalled(node, isGuarded)) || undefined;
  });
  return isGuarded;
}
