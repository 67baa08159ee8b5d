import { describe, expect, test } from 'vitest';
import { defineFunction } from '../../../lib/index.ts';
import { definitionEffects } from '../../../lib/tooling/traits/module.ts';
import { declaration, type Case, type Handlers, type Scene } from '../scenarios/case.ts';
import { play } from '../scenarios/play.ts';

/** A plain module's writes are buffered. One with clients of its own commits each write that it awaits. */
const KINDS = ['script', 'module', 'module with clients'] as const;

export type Kind = (typeof KINDS)[number];

/** For a case in which it makes no difference when an awaited write commits. */
export const RUNTIMES: readonly Kind[] = ['script', 'module'];
export const MODULES: readonly Kind[] = ['module', 'module with clients'];

/** One function, written for both runtimes. */
export interface Code {
  readonly script: string;
  /** The handlers may use no variable from outside them, since that could be a client. */
  readonly module: Handlers;
}

export interface ExactCase extends Partial<Code>, Pick<Case, 'name' | 'options' | 'stillClock'> {
  /** @default all */
  readonly kinds?: readonly Kind[];
  run(scene: Scene, kind: Kind): Promise<void>;
}

/** Makes a test of each case for each kind of function. */
export function testEachKind(cases: readonly ExactCase[]): void {
  describe.each(KINDS)('%s', (kind) => {
    for (const each of cases.filter(({ kinds = KINDS }) => kinds.includes(kind)))
      test(each.name, () => playAs(kind, each));
  });
}

function playAs(kind: Kind, each: ExactCase): Promise<void> {
  const { script = '', module = {} } = each;
  const run = (scene: Scene): Promise<void> => each.run(scene, kind);
  if (kind === 'script') return play({ ...each, script, module, run }, 'script');

  const hasClients = kind === 'module with clients';
  // A variable from outside makes the whole module count as having clients, whichever handler uses it.
  const handlers: Handlers = hasClients ? { onDeploy: () => kind, ...module } : module;
  const effects = definitionEffects(defineFunction(declaration, handlers as never));
  expect(effects.mayHaveOwnClients).toBe(hasClients);
  return play({ ...each, script, module: handlers, run }, 'module');
}
