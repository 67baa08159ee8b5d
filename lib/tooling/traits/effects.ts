/**
 * What code may do through a table binding. `write` is a plain write. `atomic` is a write whose outcome depends on
 * what the item holds, such as an insert or a counter. `total` is a look at the result of a counter.
 */
export type Effect = 'read' | 'write' | 'atomic' | 'total';

/** What a binding may be used for once the analysis has lost sight of it. */
export const ANY_EFFECT: readonly Effect[] = ['read', 'write', 'atomic', 'total'];

/** What the analysis of either runtime finds. It knows bindings by name, and nothing of the tables behind them. */
export interface CodeEffects {
  /** What change and timer calls may do through a binding. */
  inCalls(binding: string): readonly Effect[];
  /** The same for all of the code, OnDeploy included. */
  anywhere(binding: string): readonly Effect[];
  /** Whether a module declares the binding as `table()`, which refuses writes whatever access it is given. */
  isDeclaredReadOnly(binding: string): boolean;
  readonly mayHaveOwnClients: boolean;
  readonly usesWholeDocument: boolean;
}
