import { parse, type AnyNode } from 'acorn';
import { UserError } from '../../core/errors.ts';

/**
 * The JSON value that a JavaScript literal stands for. The text is parsed and never run. An error does not
 * quote it, because a constant may hold an API key.
 */
export function evaluateLiteral(source: string, subject: string): unknown {
  try {
    return valueOf(parseExpression(source));
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new UserError(
      `${subject} is not a literal. Write a number, a string in quotes, true, false, null, or an array or object of those; compute anything else in the script.`,
    );
  }
}

/** Throws a `SyntaxError` unless the text is one expression. A semicolon or a comment may follow it. */
function parseExpression(source: string): AnyNode | null | undefined {
  const [statement, ...others] = parse(`const value = ${source}`, { ecmaVersion: 'latest' }).body;
  if (statement?.type !== 'VariableDeclaration' || statement.declarations.length !== 1)
    throw new SyntaxError();
  if (others.some(({ type }) => type !== 'EmptyStatement')) throw new SyntaxError();
  return statement.declarations[0]?.init;
}

function valueOf(node: AnyNode | null | undefined): unknown {
  switch (node?.type) {
    case 'Literal':
      if (node.regex || node.bigint || node.value === Infinity) break;
      return node.value;
    case 'TemplateLiteral':
      if (node.expressions.length > 0) break;
      return node.quasis.map(({ value }) => value.cooked).join('');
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
  const name = node.key.type === 'Identifier' ? node.key.name : String(valueOf(node.key));
  return [name, valueOf(node.value)];
}
