import { analyze, type Reference, type Variable } from 'eslint-scope';
import type { Function as FunctionNode, Identifier, MemberExpression, Node, Program, Property } from 'estree';

export type Use = Reference & { readonly identifier: Identifier };

/** Helpers are followed this many calls up, so that a long chain of them cannot exhaust the stack. */
const MAX_CALL_DEPTH = 100;

/** A parsed script, indexed so that each rule's questions take constant time. */
export class ParsedScript {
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
      ignoreEval: true,
      fallback: 'iteration',
    });
    this.topLevel = globalScope!.set;
    for (const variable of scopes.flatMap((scope) => scope.variables)) {
      for (const identifier of variable.identifiers) this.#variables.set(identifier, variable);
      for (const { identifier } of variable.references as Use[]) this.#variables.set(identifier, variable);
    }
    for (const use of globalScope!.through as Use[]) {
      const uses = this.globals.get(use.identifier.name) ?? [];
      uses.push(use);
      this.globals.set(use.identifier.name, uses);
    }
    this.nodes = [program];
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

  /** `node.name` or `node[key]`, if that is where the node stands. */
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

  /** Whether a named function is used, and only by calls in places that pass the test. */
  isOnlyCalled(fn: FunctionNode, where: (call: Node) => boolean): boolean {
    const parent = this.parent(fn);
    const name = parent?.type === 'VariableDeclarator' ? parent.id : 'id' in fn ? fn.id : undefined;
    const uses = (((name && this.variable(name)?.references) ?? []) as Use[]).filter((use) => use.isRead());
    if (uses.length === 0 || this.#callDepth >= MAX_CALL_DEPTH) return false;
    this.#callDepth++;
    const only = uses.every(({ identifier }) => this.isCalled(identifier) && where(identifier));
    this.#callDepth--;
    return only;
  }

  /**
   * Makes a test of a node's surroundings. `decide` is asked about the node and then each of its ancestors
   * until it answers, and false is the default. It may use the test; a cycle counts as false.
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

function isNode(value: unknown): value is Node {
  return typeof (value as Partial<Node> | null)?.type === 'string';
}
