import type { Node } from 'estree';
import { isFunction, type ParsedScript } from './parsed-script.ts';

/** The signs that a script expects an operation to fail, or a name to be missing. */
export interface Guards {
  /** Whether the node is in a `try` that has a `catch`, or in a function that is only called from one. */
  readonly isCaught: (node: Node) => boolean;
  /** Whether the node is in any `try`, in a `with`, or on a branch that tests `typeof` an undeclared name. */
  readonly isTentative: (node: Node) => boolean;
}

export function findGuards(script: ParsedScript): Guards {
  const probing = nodesAroundProbes(script);
  const isCaught = guardedBy(
    script,
    (node, parent) => parent.type === 'TryStatement' && parent.block === node && Boolean(parent.handler),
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

/** Whether the node is the operand of `typeof`, which is how a script asks whether a name exists. */
export function isProbed(script: ParsedScript, node: Node): boolean {
  const parent = script.parent(node);
  return parent?.type === 'UnaryExpression' && parent.operator === 'typeof';
}

/** The nodes that contain `typeof` of an undeclared name. */
function nodesAroundProbes(script: ParsedScript): Set<Node> {
  const nodes = new Set<Node>();
  for (const { identifier } of [...script.globals.values()].flat()) {
    if (!isProbed(script, identifier)) continue;
    let node: Node | undefined = identifier;
    while (node && !nodes.has(node)) {
      nodes.add(node);
      node = script.parent(node);
    }
  }
  return nodes;
}

/** Makes a test of whether a node is inside a guard, or inside a function that is only called from one. */
function guardedBy(
  script: ParsedScript,
  guards: (node: Node, parent: Node) => boolean,
): (node: Node) => boolean {
  const isGuarded: (node: Node) => boolean = script.surroundings((node, parent) => {
    if (parent && guards(node, parent)) return true;
    if (isFunction(node) && script.isOnlyCalled(node, isGuarded)) return true;
    return undefined;
  });
  return isGuarded;
}
