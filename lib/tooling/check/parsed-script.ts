import { analyze, type Reference, type Variable } from 'eslint-scope';
import type { Function as FunctionNode, Identifier, MemberExpression, Node, Program, Property } from 'estree';

export type Use = Reference & { readonly identifier: Identifier };

/** How far a chain of callers is followed. Without a limit, a long chain would exhaust the stack. */
const MAX_CALL_DEPTH = 100;

/** A parsed script, indexed so that each rule's questions take constant time. */
export class ParsedScript {
  /** Every node of the syntax tree, parents before their children. */
  readonly nodes: Node[];
  readonly topLevel: ReadonlyMap<string, Variable>;
  /** The uses of every name that the script does not declare: built-ins, our globals, bindings and mistakes. */
  readonly globals = new Map<string, Use[]>();
  readonly #parents = new Map<Node, Node>();
  readonly #variables = new Map<Node, Variable>();
  #callDepth = 0;

  constructor(program: Program) {
    const { scopes, globalScope } = analyze(program, {
      ecmaVersion: 2025,
      sourceType: program.sourceType,
      ignoreEval: true,
      fallback: 'iteration',
    });
    if (!globalScope) throw new Error('The scope analysis found no global scope.');
    this.topLevel = globalScope.set;
    for (const variable of scopes.flatMap((scope) => scope.variables)) {
      for (const identifier of variable.identifiers) this.#variables.set(identifier, variable);
      for (const { identifier } of variable.references as Use[]) this.#variables.set(identifier, variable);
    }
    for (const use of globalScope.through as Use[]) {
      const uses = this.globals.get(use.identifier.name) ?? [];
      uses.push(use);
      this.globals.set(use.identifier.name, uses);
    }
    this.nodes = [program];
    // The loop also visits the children that it appends, so deep nesting needs no recursion.
    for (const node of this.nodes) {
      for (const child of Object.values(node).flat().filter(isNode)) {
        this.#parents.set(child, node);
        this.nodes.push(child);
      }
    }
  }

  usesOf(global: string): readonly Use[] {
    return this.globals.get(global) ?? [];
  }

  parent(node: Node): Node | undefined {
    return this.#parents.get(node);
  }

  /** The declared variable that an identifier names. */
  variable(node: Node): Variable | undefined {
    return this.#variables.get(node);
  }

  isGlobal(node: Node, name: string): boolean {
    return node.type === 'Identifier' && node.name === name && !this.variable(node);
  }

  isCalled(node: Node): boolean {
    const parent = this.parent(node);
    return (parent?.type === 'CallExpression' || parent?.type === 'NewExpression') && parent.callee === node;
  }

  /** The expression `node.name` or `node[key]`, if the node is the object of one. */
  memberOf(node: Node): MemberExpression | undefined {
    const parent = this.parent(node);
    return parent?.type === 'MemberExpression' && parent.object === node ? parent : undefined;
  }

  /** Whether a member expression is assigned, counted up or down, or deleted. */
  isWritten(node: Node): boolean {
    const parent = this.parent(node);
    switch (parent?.type) {
      case 'AssignmentExpression':
      case 'AssignmentPattern':
      case 'ForInStatement':
      case 'ForOfStatement':
        return parent.left === node;
      case 'UpdateExpression':
      case 'ArrayPattern':
      case 'RestElement':
        return true;
      case 'Property':
        return parent.value === node && this.parent(parent)?.type === 'ObjectPattern';
      case 'UnaryExpression':
        return parent.operator === 'delete';
      case 'ChainExpression':
        return this.isWritten(parent);
      default:
        return false;
    }
  }

  /** Whether a function is called by its name, has no other kind of use, and every call passes `where`. */
  isOnlyCalled(fn: FunctionNode, where: (call: Node) => boolean): boolean {
    const uses = readsOf(this.#variableOf(fn));
    if (uses.length === 0 || this.#callDepth >= MAX_CALL_DEPTH) return false;
    this.#callDepth++;
    const only = uses.every(({ identifier }) => this.isCalled(identifier) && where(identifier));
    this.#callDepth--;
    return only;
  }

  /**
   * Makes a test whose answer depends on where a node stands, such as "is it inside a `try`?". The test asks
   * `decide` about the node and then about each ancestor, until it returns a boolean. If it never does, the
   * answer is false. Answers are remembered for every node on the way.
   *
   * `decide` may itself use the test, for instance on a function's callers. A node counts as false while its
   * answer is being worked out, so that functions which call each other do not cause an endless loop.
   */
  surroundings(
    decide: (node: Node, parent: Node | undefined) => boolean | undefined,
  ): (node: Node) => boolean {
    const known = new Map<Node, boolean>();
    return (start) => {
      const path: Node[] = [];
      let answer: boolean | undefined;
      for (let node: Node | undefined = start; node && answer === undefined; node = this.parent(node)) {
        answer = known.get(node);
        if (answer !== undefined) break;
        path.push(node);
        known.set(node, false);
        answer = decide(node, this.parent(node));
      }
      for (const node of path) known.set(node, answer ?? false);
      return answer ?? false;
    };
  }

  /** The variable through which a function can be called. */
  #variableOf(fn: FunctionNode): Variable | undefined {
    const parent = this.parent(fn);
    if (parent?.type === 'VariableDeclarator') return this.variable(parent.id);
    return 'id' in fn && fn.id ? this.variable(fn.id) : undefined;
  }
}

/** The name in `a.name`, `a['name']` or `{ name: … }`, unless it is computed when the script runs. */
export function propertyName(node: MemberExpression | Property): string | undefined {
  const key = node.type === 'Property' ? node.key : node.property;
  if (key.type === 'Literal') return String(key.value);
  return key.type === 'Identifier' && !node.computed ? key.name : undefined;
}

export function isFunction(node: Node | null | undefined): node is FunctionNode {
  return (
    node?.type === 'FunctionDeclaration' ||
    node?.type === 'FunctionExpression' ||
    node?.type === 'ArrowFunctionExpression'
  );
}

/** What a variable is declared as: its function, or its initial value. */
export function initialValue(variable: Variable | undefined): Node | undefined {
  const definition = variable?.defs.at(-1);
  if (definition?.type === 'FunctionName') return definition.node;
  if (definition?.type !== 'Variable' || definition.node.id.type !== 'Identifier') return undefined;
  return definition.node.init ?? undefined;
}

export function readsOf(variable: Variable | undefined): Use[] {
  const uses = (variable?.references ?? []) as Use[];
  return uses.filter((use) => use.isRead());
}

function isNode(value: unknown): value is Node {
  return typeof (value as Partial<Node> | null)?.type === 'string';
}
