import type { Node } from 'estree';
import { readsOf } from '../check/parsed-script.ts';
import type { Flow } from './flow.ts';
import { namesItself } from './syntax.ts';

/** The top-level functions that each one calls by name. */
type Callees = ReadonlyMap<Node, readonly Node[]>;

/**
 * Makes a test for whether a node of a script runs only as part of OnDeploy. Nothing that such code leaves in a
 * variable matters either, because OnDeploy has a Lambda of its own.
 */
export function deployOnlyTest(flow: Flow): (node: Node) => boolean {
  const { script } = flow;
  const functions = topLevelFunctions(flow);
  const onDeploy = functions.get('OnDeploy');
  if (!onDeploy) return () => false;

  const callees = new Map<Node, Node[]>([...functions.values()].map((fn) => [fn, []]));
  const functionAround = (node: Node): Node | undefined => {
    let outer: Node | undefined = node;
    while (outer && !callees.has(outer)) outer = script.parent(outer);
    return outer;
  };

  // A function that is used in any other way than a call from another may be a timer's callback.
  const startedElsewhere: Node[] = [];
  for (const [name, fn] of functions) {
    if (name === 'OnUpdate' || name === 'OnDelete') startedElsewhere.push(fn);
    for (const { identifier } of readsOf(script.topLevel.get(name))) {
      const isCall = script.isCalled(identifier) && script.parent(identifier)?.type === 'CallExpression';
      const caller = isCall ? functionAround(identifier) : undefined;
      if (caller) callees.get(caller)?.push(fn);
      else startedElsewhere.push(fn);
    }
  }

  const fromDeploy = reachable([onDeploy], callees);
  // A function that nothing names may be the callback of a timer that an earlier revision created.
  const others = [...functions.values()].filter((fn) => !fromDeploy.has(fn));
  const fromCalls = reachable([...startedElsewhere, ...others], callees);
  return (node) => {
    const fn = functionAround(node);
    return fn !== undefined && !fromCalls.has(fn);
  };
}

/** Those that have one name, and whose name stands for nothing else. */
function topLevelFunctions(flow: Flow): Map<string, Node> {
  const functions = new Map<string, Node>();
  for (const [name, { identifiers }] of flow.script.topLevel) {
    const [identifier] = identifiers;
    const fn = identifier && flow.namedFunction(identifier);
    if (fn && !namesItself(flow.script, fn)) functions.set(name, fn);
  }
  return functions;
}

function reachable(starts: readonly Node[], callees: Callees): Set<Node> {
  const found = new Set(starts);
  // The loop also visits the functions that it adds.
  for (const fn of found) {
    for (const callee of callees.get(fn) ?? []) found.add(callee);
  }
  return found;
}
