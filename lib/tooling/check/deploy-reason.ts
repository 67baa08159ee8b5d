import type { Variable } from 'eslint-scope';
import type { Node } from 'estree';
import { problem, type Problem } from './finding.ts';
import { initialValue, isFunction, propertyName, type ParsedScript, type Use } from './parsed-script.ts';

type Holds = 'action' | 'reason';

/** Comparisons of OnDeploy's `reason` with "Deploy" or "Resume", unless the lower-case word is tried too. */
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

/** Follows OnDeploy's argument through variables and helpers, since a document may have a `reason` too. */
function reasonExpressions(script: ParsedScript): Node[] {
  const found: [Node, Holds][] = [];
  const followed = new Set<Variable>();
  const bind = (target: Node | undefined, holds: Holds): void => {
    if (target?.type === 'AssignmentPattern') return bind(target.left, holds);
    if (target?.type === 'ObjectPattern' && holds === 'action') {
      const properties = target.properties.filter((property) => property.type === 'Property');
      return bind(properties.find((property) => propertyName(property) === 'reason')?.value, 'reason');
    }
    const variable = target && script.variable(target);
    if (!variable || followed.has(variable)) return;
    followed.add(variable);
    for (const use of variable.references as Use[]) if (use.isRead()) found.push([use.identifier, holds]);
  };
  const parameter = (variable: Variable | undefined, index: number): Node | undefined => {
    const fn = initialValue(variable);
    return isFunction(fn) ? fn.params[index] : undefined;
  };

  bind(parameter(script.topLevel.get('OnDeploy'), 0), 'action');
  for (const [node, holds] of found) {
    const parent = script.parent(node);
    const member = script.memberOf(node);
    if (member && holds === 'action' && propertyName(member) === 'reason') found.push([member, 'reason']);
    else if (parent?.type === 'ChainExpression') found.push([parent, holds]);
    else if (parent?.type === 'VariableDeclarator') bind(parent.id, holds);
    else if (parent?.type === 'AssignmentExpression' && parent.right === node) bind(parent.left, holds);
    else if (parent?.type === 'CallExpression') {
      bind(parameter(script.variable(parent.callee), (parent.arguments as Node[]).indexOf(node)), holds);
    }
  }
  return found.filter(([, holds]) => holds === 'reason').map(([node]) => node);
}

function comparedWith(script: ParsedScript, reason: Node): Node[] {
  const parent = script.parent(reason);
  if (parent?.type === 'SwitchStatement') return parent.cases.flatMap(({ test }) => test ?? []);
  if (parent?.type === 'BinaryExpression')
    return /^[!=]=/.test(parent.operator) ? [parent.left, parent.right] : [];
  if (parent?.type !== 'CallExpression' || parent.callee.type !== 'MemberExpression') return [];
  const list = parent.callee.object;
  const searches = /^(includes|indexOf)$/.test(propertyName(parent.callee) ?? '');
  return searches && list.type === 'ArrayExpression' ? list.elements.flatMap((element) => element ?? []) : [];
}

function textOf(node: Node): string | undefined {
  if (node.type === 'Literal') return String(node.value);
  return node.type === 'TemplateLiteral' && node.expressions.length === 0
    ? node.quasis[0]!.value.raw
    : undefined;
}
