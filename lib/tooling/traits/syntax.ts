// Questions about a syntax tree that the analyses of both runtimes ask.
import type { Variable } from 'eslint-scope';
import type { Function as FunctionNode, Node } from 'estree';
import {
  initialValue,
  isFunction,
  propertyName,
  readsOf,
  type ParsedScript,
} from '../check/parsed-script.ts';

/** The value of a variable that is declared once and never assigned again. */
export function fixedValue(variable: Variable | undefined): Node | undefined {
  if (variable?.defs.length !== 1) return undefined;
  const reassigned = variable.references.some((use) => use.isWrite() && !use.init);
  return reassigned ? undefined : initialValue(variable);
}

/** The function or class whose `this` and `arguments` a node sees. There is none at the top level. */
export function ownerOf(script: ParsedScript, node: Node): Node | undefined {
  for (let outer = script.parent(node); outer; outer = script.parent(outer)) {
    if (outer.type === 'ClassBody') return outer;
    if (isFunction(outer) && outer.type !== 'ArrowFunctionExpression') return outer;
  }
  return undefined;
}

/** Whether the `this` that a node sees is that of a class in the code. */
export function isInClass(script: ParsedScript, node: Node): boolean {
  const owner = ownerOf(script, node);
  if (!owner) return false;
  return owner.type === 'ClassBody' || script.parent(owner)?.type === 'MethodDefinition';
}

/** Whether a function expression has a name of its own, and uses it. */
export function namesItself(script: ParsedScript, fn: FunctionNode): boolean {
  if (fn.type !== 'FunctionExpression' || !fn.id) return false;
  return readsOf(script.variable(fn.id)).length > 0;
}

/** Whether a node may be the start of code that is made from text: `eval`, `Function` or `fn.constructor`. */
export function mayCompileCode(script: ParsedScript, node: Node): boolean {
  if (script.isGlobal(node, 'eval') || script.isGlobal(node, 'Function')) return isReference(script, node);
  if (node.type === 'Property')
    return propertyName(node) === 'constructor' && script.parent(node)?.type === 'ObjectPattern';
  if (node.type !== 'MemberExpression' || propertyName(node) !== 'constructor') return false;
  const member = script.memberOf(node);
  if (member) return propertyName(member) !== 'name';
  return !isOnlyTested(script, node) && !script.isWritten(node);
}

/** Whether an expression is only compared, or asked for its type or its truth. Its value then goes nowhere. */
export function isOnlyTested(script: ParsedScript, node: Node): boolean {
  const parent = script.parent(node);
  switch (parent?.type) {
    case 'UnaryExpression':
      return parent.operator === 'typeof' || parent.operator === '!';
    case 'BinaryExpression':
      return ['===', '!==', '==', '!='].includes(parent.operator);
    case 'IfStatement':
    case 'ConditionalExpression':
      return parent.test === node;
    default:
      return false;
  }
}

/** Whether nothing sees the value of an expression. `isResultIgnored` says that of what a function returns. */
export function isDiscarded(
  script: ParsedScript,
  node: Node,
  isResultIgnored: (fn: FunctionNode) => boolean = () => false,
): boolean {
  const parent = script.parent(node);
  const withParent = (): boolean => parent !== undefined && isDiscarded(script, parent, isResultIgnored);
  switch (parent?.type) {
    case 'ExpressionStatement':
      return true;
    case 'UnaryExpression':
      return parent.operator === 'void';
    case 'AwaitExpression':
    case 'ChainExpression':
      return withParent();
    case 'LogicalExpression':
      return parent.right === node && withParent();
    case 'ConditionalExpression':
      return parent.test !== node && withParent();
    case 'SequenceExpression':
      return parent.expressions.at(-1) !== node || withParent();
    case 'ArrowFunctionExpression':
      return parent.body === node && isResultIgnored(parent);
    case 'ReturnStatement': {
      const fn = enclosingFunction(script, parent);
      return fn !== undefined && isResultIgnored(fn);
    }
    default:
      return false;
  }
}

function enclosingFunction(script: ParsedScript, node: Node): FunctionNode | undefined {
  for (let outer = script.parent(node); outer; outer = script.parent(outer)) {
    if (isFunction(outer)) return outer;
  }
  return undefined;
}

/** An identifier that no variable explains may also be the name of a property. */
function isReference(script: ParsedScript, node: Node): boolean {
  return node.type === 'Identifier' && script.usesOf(node.name).some(({ identifier }) => identifier === node);
}
