import type { CallExpression, Function as FunctionNode, Node } from 'estree';
import { createdGlobals } from '../check/global-uses.ts';
import { isFunction, readsOf, type ParsedScript } from '../check/parsed-script.ts';
import { fixedValue, isOnlyTested, ownerOf } from './syntax.ts';

/** A place that a value reaches: an expression that gives it, or a pattern that receives it. */
export interface ValuePlace {
  readonly as: 'expression' | 'pattern';
  readonly node: Node;
}

/**
 * Follows a value into the variables that are declared with it, and into the parameters of the code's own named
 * functions. It ignores the order of statements, so it finds every place that the value may reach, and perhaps more.
 */
export class Flow {
  /** The functions that can reach their parameters without naming them. */
  readonly #usesArguments = new Set<Node | undefined>();
  /** Names that may be given another value in a way that the scope analysis does not see. */
  readonly #unsteady: ReadonlySet<string>;

  constructor(readonly script: ParsedScript) {
    this.#unsteady = createdGlobals(script);
    for (const node of script.nodes) {
      if (node.type === 'Identifier' && node.name === 'arguments' && script.variable(node))
        this.#usesArguments.add(ownerOf(script, node));
    }
  }

  /**
   * The nodes at which a value is used, or goes where it cannot be followed. The caller must take any node that it
   * does not recognise for the second kind. Places for which `counts` is false are left out, with all that follows.
   */
  ends(starts: readonly ValuePlace[], counts: (node: Node) => boolean = () => true): Node[] {
    const ends: Node[] = [];
    const seen = new Set<Node>();
    const places = [...starts];
    // The loop also visits the places that it appends.
    for (const { as, node } of places) {
      if (seen.has(node) || !counts(node)) continue;
      seen.add(node);
      const next = as === 'pattern' ? this.#afterPattern(node) : this.#afterExpression(node);
      if (!next) ends.push(node);
      for (const place of next ?? []) places.push(place);
    }
    return ends;
  }

  /** Where a function receives an argument: nowhere if it has no such parameter, and undefined if that is unclear. */
  parameter(fn: FunctionNode, index: number): ValuePlace[] | undefined {
    if (this.#usesArguments.has(fn)) return undefined;
    if (fn.params.slice(0, index + 1).some(({ type }) => type === 'RestElement')) return undefined;
    const node = fn.params[index];
    return node ? [{ as: 'pattern', node }] : [];
  }

  /** The function that a name stands for, if it can stand for nothing else. */
  namedFunction(node: Node): FunctionNode | undefined {
    if (node.type !== 'Identifier' || this.#unsteady.has(node.name)) return undefined;
    const value = fixedValue(this.script.variable(node));
    return isFunction(value) ? value : undefined;
  }

  #afterPattern(node: Node): ValuePlace[] | undefined {
    if (node.type === 'AssignmentPattern') return [{ as: 'pattern', node: node.left }];
    const variable = this.script.variable(node);
    if (!variable || this.#usesArguments.has(variable.scope.block as Node)) return undefined;
    return readsOf(variable).map(({ identifier }) => ({ as: 'expression', node: identifier }));
  }

  #afterExpression(node: Node): ValuePlace[] | undefined {
    if (isOnlyTested(this.script, node)) return [];
    const parent = this.script.parent(node);
    switch (parent?.type) {
      case 'ChainExpression':
        return [{ as: 'expression', node: parent }];
      case 'VariableDeclarator':
        return [{ as: 'pattern', node: parent.id }];
      case 'CallExpression':
        return this.#afterArgument(parent, node);
      default:
        return undefined;
    }
  }

  #afterArgument(call: CallExpression, node: Node): ValuePlace[] | undefined {
    const fn = this.namedFunction(call.callee);
    const index = call.arguments.findIndex((argument) => argument === node);
    if (!fn || index < 0) return undefined;
    const followsSpread = call.arguments.slice(0, index).some(({ type }) => type === 'SpreadElement');
    return followsSpread ? undefined : this.parameter(fn, index);
  }
}
