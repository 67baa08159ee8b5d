import type { Variable } from 'eslint-scope';
import type { Node } from 'estree';
import { problem, type Problem } from './finding.ts';
import { initialValue, isFunction, propertyName, readsOf, type ParsedScript } from './parsed-script.ts';

/** What an expression evaluates to: OnDeploy's argument, or that argument's `reason`. */
type Holds = 'action' | 'reason';

interface Expression {
  readonly node: Node;
  readonly holds: Holds;
}

/**
 * Reports comparisons of OnDeploy's `reason` with "Deploy" or "Resume", which are never true. A script that
 * also compares it with the lower-case word works, and is not reported.
 */
export function* capitalisedReasons(script: ParsedScript): Iterable<Problem> {
  const compared = reasonExpressions(script).flatMap((reason) => comparedWith(script, reason));
  const texts = new Set(compared.map(textOf));
  for (const node of compared) {
    const text = textOf(node) ?? '';
    const lower = text.toLowerCase();
    if ((lower !== 'deploy' && lower !== 'resume') || texts.has(lower)) continue;
    yield problem('error', node, {
      message: `The reason is never "${text}": it is in lower case.`,
      remedy: `Compare it with "${lower}".`,
    });
  }
}

/**
 * Finds the expressions that hold the reason, by following OnDeploy's argument through variables and helper
 * functions. Looking for the name `reason` would not do, because a document may have such a field too.
 */
function reasonExpressions(script: ParsedScript): Node[] {
  const found: Expression[] = [];
  const followed = new Set<Variable>();

  /** Adds every read of the variable that `target` declares or assigns. */
  function follow(target: Node | undefined, holds: Holds): void {
    if (target?.type === 'AssignmentPattern') return follow(target.left, holds);
    if (target?.type === 'ObjectPattern' && holds === 'action') {
      const properties = target.properties.filter((property) => property.type === 'Property');
      const reason = properties.find((property) => propertyName(property) === 'reason');
      return follow(reason?.value, 'reason');
    }
    const variable = target && script.variable(target);
    if (!variable || followed.has(variable)) return;
    followed.add(variable);
    for (const use of readsOf(variable)) found.push({ node: use.identifier, holds });
  }

  follow(parameterOf(script.topLevel.get('OnDeploy'), 0), 'action');
  // The loop also visits the expressions that it adds to `found`.
  for (const { node, holds } of found) {
    const parent = script.parent(node);
    const member = script.memberOf(node);
    if (member && holds === 'action' && propertyName(member) === 'reason') {
      found.push({ node: member, holds: 'reason' });
    } else if (parent?.type === 'ChainExpression') {
      found.push({ node: parent, holds });
    } else if (parent?.type === 'VariableDeclarator') {
      follow(parent.id, holds);
    } else if (parent?.type === 'AssignmentExpression' && parent.right === node) {
      follow(parent.left, holds);
    } else if (parent?.type === 'CallExpression') {
      const position = (parent.arguments as Node[]).indexOf(node);
      follow(parameterOf(script.variable(parent.callee), position), holds);
    }
  }
  return found.filter(({ holds }) => holds === 'reason').map(({ node }) => node);
}

function parameterOf(variable: Variable | undefined, position: number): Node | undefined {
  const fn = initialValue(variable);
  return isFunction(fn) ? fn.params[position] : undefined;
}

/** The operands of the `switch`, equality test or array search in which the reason stands. */
function comparedWith(script: ParsedScript, reason: Node): Node[] {
  const parent = script.parent(reason);
  if (parent?.type === 'SwitchStatement') return parent.cases.flatMap(({ test }) => test ?? []);
  if (parent?.type === 'BinaryExpression') {
    const testsEquality = /^[!=]=/.test(parent.operator);
    return testsEquality ? [parent.left, parent.right] : [];
  }
  if (parent?.type !== 'CallExpression' || parent.callee.type !== 'MemberExpression') return [];
  const list = parent.callee.object;
  const searches = /^(includes|indexOf)$/.test(propertyName(parent.callee) ?? '');
  if (!searches || list.type !== 'ArrayExpression') return [];
  return list.elements.flatMap((element) => element ?? []);
}

function textOf(node: Node): string | undefined {
  if (node.type === 'Literal') return String(node.value);
  if (node.type === 'TemplateLiteral' && node.expressions.length === 0) return node.quasis[0]?.value.raw;
  return undefined;
}
