import type { Function as FunctionNode, Node } from 'estree';
import type { WritableTable } from '../../runtimes/module/types.ts';
import { propertyName, type ParsedScript } from '../check/parsed-script.ts';
import { ANY_EFFECT, type Effect } from './effects.ts';
import type { Flow, ValuePlace } from './flow.ts';
import { isDiscarded, namesItself, ownerOf } from './syntax.ts';

/** A handler of a module. It has no `code` if that could not be found or read. */
export interface ModuleHandler {
  readonly name: string;
  readonly code?: { readonly flow: Flow; readonly fn: FunctionNode };
}

/** A place that holds the member of the context with this name. */
interface MemberPlace extends ValuePlace {
  readonly name: string;
}

const METHODS: ReadonlyMap<string, readonly Effect[]> = new Map(
  Object.entries({
    get: ['read'],
    query: ['read'],
    put: ['write'],
    delete: ['write'],
    insert: ['atomic'],
    update: ['atomic'],
    increment: ['atomic', 'total'],
  } satisfies Record<keyof WritableTable<unknown>, Effect[]>),
);

/** Gives what a handler may do through each table binding. A table gets to a handler only in its context. */
export function handlerEffects({ name, code }: ModuleHandler): (binding: string) => readonly Effect[] {
  const members = code && contextMembers(code.flow, code.fn, name === 'onUpdate' ? 2 : 1);
  if (!code || !members) return () => ANY_EFFECT;

  const { flow, fn } = code;
  const { script } = flow;
  // The engine ignores what a handler returns, but a function that has a name may have other callers.
  const isInline = fn.type !== 'FunctionDeclaration' && script.parent(fn)?.type !== 'VariableDeclarator';
  const isResultIgnored = (other: FunctionNode): boolean =>
    other === fn && isInline && !namesItself(script, fn);
  return (binding) => {
    const starts = members.filter((member) => member.name === binding);
    return flow.ends(starts).flatMap((node) => effectsAt(script, node, isResultIgnored));
  };
}

/** Every place where a member is taken from the context, or undefined if the context may be used in another way. */
function contextMembers(flow: Flow, fn: FunctionNode, index: number): MemberPlace[] | undefined {
  const { script } = flow;
  const context = flow.parameter(fn, index);
  const usesThis = script.nodes.some(
    (node) => node.type === 'ThisExpression' && ownerOf(script, node) === fn,
  );
  if (!context || usesThis) return undefined;

  const members = flow.ends(context).flatMap((node) => membersAt(script, node));
  // An inherited method, such as `valueOf`, may hand out the whole context.
  const isClear = (member: MemberPlace | undefined): member is MemberPlace =>
    member !== undefined && !(member.name in Object.prototype);
  return members.every(isClear) ? members : undefined;
}

/** The members that a node takes from the context. Undefined stands for one that cannot be named. */
function membersAt(script: ParsedScript, node: Node): (MemberPlace | undefined)[] {
  if (node.type === 'ObjectPattern') {
    return node.properties.map((property) => {
      if (property.type === 'RestElement') return undefined;
      const name = propertyName(property);
      return name === undefined ? undefined : { name, as: 'pattern', node: property.value };
    });
  }
  const member = script.memberOf(node);
  if (!member || script.isWritten(member)) return [undefined];
  const name = propertyName(member);
  return [name === undefined ? undefined : { name, as: 'expression', node: member }];
}

/** What happens to a table at a node whose value it is. */
function effectsAt(
  script: ParsedScript,
  node: Node,
  isResultIgnored: (fn: FunctionNode) => boolean,
): readonly Effect[] {
  const method = script.memberOf(node);
  const call = method && script.parent(method);
  if (!method || !call || !script.isCalled(method)) return ANY_EFFECT;
  const effects = METHODS.get(propertyName(method) ?? '') ?? ANY_EFFECT;
  return isDiscarded(script, call, isResultIgnored) ? effects.filter((each) => each !== 'total') : effects;
}
