// Finds `export default defineFunction(declaration, handlers)` in a bundle, without running it.
import type { Node, ObjectExpression } from 'estree';
import { isFunction, propertyName, readsOf, type ParsedScript } from '../check/parsed-script.ts';
import type { Flow } from './flow.ts';
import type { ModuleHandler } from './handler.ts';
import { fixedValue } from './syntax.ts';

export interface FoundDefinition {
  /** Absent unless every handler is listed by name in one object. */
  readonly handlers?: readonly ModuleHandler[];
  readonly isDeclaredReadOnly: (binding: string) => boolean;
}

export function findDefinition(flow: Flow): FoundDefinition | undefined {
  const { script } = flow;
  const call = valueOf(script, defaultExport(script));
  if (call?.type !== 'CallExpression' || importedName(script, call.callee) !== 'defineFunction')
    return undefined;
  const [declaration, handlers] = call.arguments;
  if (declaration?.type === 'SpreadElement') return undefined;

  const isDeclaredReadOnly = (binding: string): boolean => {
    const holder = binding === 'source' ? declaration : propertyValue(script, declaration, 'bindings');
    const declared = propertyValue(script, holder, binding);
    return declared?.type === 'CallExpression' && importedName(script, declared.callee) === 'table';
  };
  return { handlers: listHandlers(flow, valueOf(script, handlers)), isDeclaredReadOnly };
}

/** esbuild gathers a bundle's exports in one list. */
function defaultExport(script: ParsedScript): Node | undefined {
  const specifiers = script.nodes.filter((node) => node.type === 'ExportSpecifier');
  return specifiers.find(({ exported }) => exported.type === 'Identifier' && exported.name === 'default')
    ?.local;
}

function listHandlers(flow: Flow, object: Node | undefined): ModuleHandler[] | undefined {
  if (object?.type !== 'ObjectExpression') return undefined;
  const handlers: ModuleHandler[] = [];
  for (const property of object.properties) {
    if (property.type === 'SpreadElement' || property.kind !== 'init') return undefined;
    const name = propertyName(property);
    if (name === undefined || name === '__proto__') return undefined;
    const fn = isFunction(property.value) ? property.value : flow.namedFunction(property.value);
    handlers.push({ name, code: fn && { flow, fn } });
  }
  return handlers;
}

/** Looks through a variable to the expression that made its object, unless something may change that object. */
function valueOf(script: ParsedScript, node: Node | undefined): Node | undefined {
  let value = node;
  const seen = new Set<Node>();
  while (value?.type === 'Identifier' && !seen.has(value)) {
    seen.add(value);
    const variable = script.variable(value);
    const others = readsOf(variable).filter(({ identifier }) => !seen.has(identifier));
    if (!others.every(({ identifier }) => leavesUnchanged(script, identifier))) return undefined;
    value = fixedValue(variable);
  }
  return value;
}

function leavesUnchanged(script: ParsedScript, use: Node): boolean {
  const parent = script.parent(use);
  if (parent?.type === 'CallExpression') return importedName(script, parent.callee) === 'defineFunction';
  return parent?.type === 'ExportSpecifier' || parent?.type === 'SpreadElement';
}

/** The expression that gives an object's property its value, if that is certain. */
function propertyValue(script: ParsedScript, object: Node | undefined, name: string): Node | undefined {
  const properties = flatProperties(script, valueOf(script, object), new Set());
  const last = properties.findLast((property) => !property || property.name === name);
  return valueOf(script, last?.value);
}

/** An object's properties in order, with those that it spreads. Undefined stands for some that are unknown. */
function flatProperties(
  script: ParsedScript,
  object: Node | undefined,
  outer: ReadonlySet<ObjectExpression>,
): ({ readonly name: string; readonly value: Node } | undefined)[] {
  if (object?.type !== 'ObjectExpression' || outer.has(object)) return [undefined];
  return object.properties.flatMap((property) => {
    if (property.type === 'SpreadElement')
      return flatProperties(script, valueOf(script, property.argument), new Set([...outer, object]));
    const name = propertyName(property);
    return [name === undefined ? undefined : { name, value: property.value }];
  });
}

/** The name under which tablewake exports what an expression stands for. */
function importedName(script: ParsedScript, node: Node): string | undefined {
  const identifier = node.type === 'MemberExpression' ? node.object : node;
  const [definition] = script.variable(identifier)?.defs ?? [];
  if (definition?.type !== 'ImportBinding' || definition.parent.source.value !== 'tablewake')
    return undefined;
  const specifier = definition.node;
  if (node.type === 'MemberExpression')
    return specifier.type === 'ImportNamespaceSpecifier' ? propertyName(node) : undefined;
  if (specifier.type !== 'ImportSpecifier') return undefined;
  return specifier.imported.type === 'Identifier' ? specifier.imported.name : undefined;
}
