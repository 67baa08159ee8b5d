import type { Function as FunctionNode, Node } from 'estree';
import type { ParsedScript } from '../check/parsed-script.ts';
import type { Flow } from './flow.ts';

/** Whether OnUpdate may use its document as a whole, such as by writing or spreading it, and not only field by field. */
export function usesWholeDocument(flow: Flow, onUpdate: FunctionNode): boolean {
  const document = flow.parameter(onUpdate, 0);
  return !document || !flow.ends(document).every((node) => takesFields(flow.script, node));
}

function takesFields(script: ParsedScript, node: Node): boolean {
  if (node.type === 'ObjectPattern') return node.properties.every(({ type }) => type === 'Property');
  return script.memberOf(node) !== undefined;
}
