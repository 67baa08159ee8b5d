import { parse, type AnyNode } from 'acorn';
import { UserError } from '../../core/errors.ts';

/** The JSON value that a JavaScript literal stands for. Nothing is run, and the source, perhaps a key, is never quoted. */
export function evaluateLiteral(source: string, subject: string): unknown {
  try {
    const [statement, ...others] = parse(`const value = ${source}`, { ecmaVersion: 'latest' }).body;
    const declarations = statement?.type === 'VariableDeclaration' ? statement.declarations : [];
    if (declarations.length !== 1 || others.some(({ type }) => type !== 'EmptyStatement'))
      throw new SyntaxError();
    return valueOf(declarations[0]!.init);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new UserError(
      `${subject} is not a literal. Write a number, a string in quotes, true, false, null, or an array or object of those; compute anything else in the script.`,
    );
  }
}

function valueOf(node: AnyNode | null | undefined): unknown {
  switch (node?.type) {
    case 'Literal':
      if (node.regex || node.bigint || node.value === Infinity) break;
      return node.value;
    case 'TemplateLiteral':
      if (node.expressions.length > 0) break;
      return node.quasis[0]!.value.cooked;
    case 'UnaryExpression': {
      const value = valueOf(node.argument);
      if (typeof value !== 'number' || (node.operator !== '-' && node.operator !== '+')) break;
      return node.operator === '-' ? -value : value;
    }
    case 'ArrayExpression':
      return node.elements.map(valueOf);
    case 'ObjectExpression':
      return Object.fromEntries(node.properties.map(fieldOf));
  }
  throw new SyntaxError();
}

function fieldOf(node: AnyNode): [string, unknown] {
  if (node.type !== 'Property' || node.computed) throw new SyntaxError();
  return [node.key.type === 'Identifier' ? node.key.name : String(valueOf(node.key)), valueOf(node.value)];
}
