import type { MemberExpression, Node } from 'estree';
import { COUCHBASE_MEMBERS, type TableOperationName } from '../../runtimes/script/members.ts';
import { createdGlobals } from '../check/global-uses.ts';
import { parseScript } from '../check/parse.ts';
import { isFunction, propertyName, type ParsedScript } from '../check/parsed-script.ts';
import { deployOnlyTest } from './deploy-only.ts';
import { usesWholeDocument } from './document.ts';
import { ANY_EFFECT, type CodeEffects, type Effect } from './effects.ts';
import { Flow, type ValuePlace } from './flow.ts';
import { reachesGlobalsUnnamed } from './global-object.ts';
import { fixedValue, isDiscarded, isOnlyTested } from './syntax.ts';

export interface ScriptBindings {
  readonly names: ReadonlySet<string>;
  readonly isSource: (binding: string) => boolean;
}

const OPERATIONS: ReadonlyMap<string, readonly Effect[]> = new Map(
  Object.entries({
    get: ['read'],
    lookupIn: ['read'],
    query: ['read'],
    upsert: ['write'],
    insert: ['atomic'],
    replace: ['atomic'],
    delete: ['atomic'],
    touch: ['atomic'],
    mutateIn: ['atomic'],
    increment: ['atomic', 'total'],
    decrement: ['atomic', 'total'],
  } satisfies Record<TableOperationName, Effect[]>),
);

const UNKNOWN: CodeEffects = {
  inCalls: () => ANY_EFFECT,
  anywhere: () => ANY_EFFECT,
  isDeclaredReadOnly: () => false,
  mayHaveOwnClients: false,
  usesWholeDocument: true,
};

export function scriptEffects(source: string, bindings: ScriptBindings): CodeEffects {
  const { script } = parseScript(source);
  if (!script || reachesGlobalsUnnamed(script, bindings.names)) return UNKNOWN;
  const flow = new Flow(script);
  const isDeployOnly = deployOnlyTest(flow);
  const operations = isCouchbaseIntact(script) ? OPERATIONS : new Map<string, Effect[]>();

  const effectsOf = (binding: string, counts?: (node: Node) => boolean): Effect[] => {
    const uses = script.usesOf(binding).filter((use) => use.isRead());
    const starts = uses.map(({ identifier }): ValuePlace => ({ as: 'expression', node: identifier }));
    const effects = flow.ends(starts, counts).flatMap((node) => effectsAt(script, node, operations));
    // In a script that mentions xattrs, the runtime reads an item of the source before it replaces it, to keep them.
    const readsFirst = effects.includes('write') && bindings.isSource(binding) && source.includes('xattrs');
    return readsFirst ? [...effects, 'read'] : effects;
  };
  const onUpdate = fixedValue(script.topLevel.get('OnUpdate'));
  return {
    ...UNKNOWN,
    inCalls: (binding) => effectsOf(binding, (node) => !isDeployOnly(node)),
    anywhere: (binding) => effectsOf(binding),
    usesWholeDocument: !isFunction(onUpdate) || usesWholeDocument(flow, onUpdate),
  };
}

/** What happens to a table at a node whose value it is. */
function effectsAt(script: ParsedScript, node: Node, operations: typeof OPERATIONS): readonly Effect[] {
  const member = script.memberOf(node);
  if (member) return itemEffects(script, member);

  const parent = script.parent(node);
  if (parent?.type === 'BinaryExpression' && parent.operator === 'in') return ['read'];
  if (parent?.type !== 'CallExpression' || parent.arguments[0] !== node) return ANY_EFFECT;

  const { callee } = parent;
  if (callee.type !== 'MemberExpression' || !script.isGlobal(callee.object, 'couchbase')) return ANY_EFFECT;
  const effects = operations.get(propertyName(callee) ?? '') ?? ANY_EFFECT;
  return isDiscarded(script, parent) ? effects.filter((effect) => effect !== 'total') : effects;
}

function itemEffects(script: ParsedScript, item: MemberExpression): Effect[] {
  if (!script.isWritten(item)) return ['read'];
  const parent = script.parent(item);
  const readsFirst =
    parent?.type === 'UpdateExpression' ||
    (parent?.type === 'AssignmentExpression' && parent.operator !== '=');
  return readsFirst ? ['read', 'write'] : ['write'];
}

/** Whether `couchbase.get` and the rest are sure to be the runtime's own, and not something that the script put there. */
function isCouchbaseIntact(script: ParsedScript): boolean {
  if (createdGlobals(script).has('couchbase')) return false;
  return script.usesOf('couchbase').every(({ identifier }) => {
    const member = script.memberOf(identifier);
    if (!member) return isOnlyTested(script, identifier);
    return !script.isWritten(member) && COUCHBASE_MEMBERS.some((name) => name === propertyName(member));
  });
}
