import type { Node } from 'estree';
import { problem, type Problem } from './finding.ts';
import { initialValue, isFunction, propertyName, type ParsedScript, type Use } from './parsed-script.ts';

const ARRAY_CHANGES = /^(push|pop|shift|unshift|splice|sort|reverse|fill|copyWithin)$/;
const COLLECTION_CHANGES = /^(set|add|delete|clear)$/;
const CHANGING_METHODS = new Map([
  ['Array', ARRAY_CHANGES],
  ['Date', /^set/],
  ...['Map', 'Set', 'WeakMap', 'WeakSet'].map((name) => [name, COLLECTION_CHANGES] as const),
]);

/** Gives the value of a field of an object literal. */
type FieldLookup = (object: Node, name: string | undefined) => Node | undefined;

/** Reports top-level variables that change after the script has loaded, since each thread has its own copy. */
export function* mutableState(script: ParsedScript): Iterable<Problem> {
  const runsAtLoad: (node: Node) => boolean = script.surroundings((node, parent) => {
    if (!parent) return true;
    // A function that is called on the spot, or is a callback, runs when the code around it does.
    if (!isFunction(node) || parent.type === 'CallExpression') return undefined;
    return script.isOnlyCalled(node, runsAtLoad);
  });
  const fieldOf = createFieldLookup();

  for (const [name, variable] of script.topLevel) {
    const value = initialValue(variable);
    const change = (variable.references as Use[]).find((use) => {
      const changes = use.isWrite() || mutates(script, use.identifier, value, fieldOf);
      return changes && !runsAtLoad(use.identifier);
    });
    if (!change) continue;
    const declared = variable.identifiers[0]?.loc?.start.line;
    yield problem('error', change.identifier, {
      message: `This changes the top-level variable ${name} (line ${declared}), but calls share no state: they run on many threads and Lambdas.`,
      remedy:
        'Keep the value in a table, for instance with couchbase.increment, or declare it inside the function.',
    });
  }
}

/** The lookup indexes each literal once, because a script may use a large one many times. */
function createFieldLookup(): FieldLookup {
  const fieldsByObject = new Map<Node, Map<string | undefined, Node>>();
  return (object, name) => {
    if (object.type !== 'ObjectExpression' || name === undefined) return undefined;
    let fields = fieldsByObject.get(object);
    if (!fields) {
      const properties = object.properties.filter((property) => property.type === 'Property');
      fields = new Map(properties.map((property) => [propertyName(property), property.value]));
      fieldsByObject.set(object, fields);
    }
    return fields.get(name);
  };
}

/**
 * Whether a use changes an object, array or collection that the variable's declaration creates. Any other
 * value may be a table binding under another name, and a script is allowed to write to that.
 */
function mutates(script: ParsedScript, use: Node, value: Node | undefined, fieldOf: FieldLookup): boolean {
  const kind = value && containerKind(script, value);
  if (!kind) return false;
  const member = script.memberOf(use);
  if (!member) {
    const call = script.parent(use);
    return (
      call?.type === 'CallExpression' &&
      call.arguments[0] === use &&
      isObjectMethod(script, call.callee, /^(assign|definePropert)/)
    );
  }
  if (script.isWritten(member)) return true;
  const name = propertyName(member);
  if (script.isCalled(member)) return CHANGING_METHODS.get(kind)?.test(name ?? '') ?? false;
  return mutates(script, member, fieldOf(value, name), fieldOf);
}

/** The name of the built-in class that an expression creates, if its instances can be changed. */
function containerKind(script: ParsedScript, value: Node): string | undefined {
  if (value.type === 'ArrayExpression') return 'Array';
  if (value.type === 'ObjectExpression') return 'Object';
  if (value.type === 'CallExpression')
    return isObjectMethod(script, value.callee, /^create$/) ? 'Object' : undefined;
  if (value.type !== 'NewExpression') return undefined;
  return ['Object', ...CHANGING_METHODS.keys()].find((name) => script.isGlobal(value.callee, name));
}

function isObjectMethod(script: ParsedScript, callee: Node, names: RegExp): boolean {
  return (
    callee.type === 'MemberExpression' &&
    script.isGlobal(callee.object, 'Object') &&
    names.test(propertyName(callee) ?? '')
  );
}
