import { ignore } from '../deferred.ts';

/** Keeps the effects of one call in order. */
export class Effects {
  private readonly tails = new Map<string, Promise<unknown>>();

  /** With `perItem`, as in OnDeploy, only effects on the same item wait for each other. */
  constructor(
    private readonly perItem: boolean,
    private readonly assertRunning: () => void,
  ) {}

  /**
   * `start` is given what the effect must wait for, if anything. That rejects if an earlier effect failed
   * or the call has been stopped.
   */
  add<T>(slot: string, start: (after: Promise<void> | undefined) => Promise<T>): Promise<T> {
    const key = this.perItem ? slot : '';
    const result = start(this.tails.get(key)?.then(this.assertRunning));
    const forget = (): unknown => this.tails.get(key) === tail && this.tails.delete(key);
    const tail: Promise<unknown> = result.then(forget, forget);
    this.tails.set(key, tail);
    return result;
  }

  /** Resolves once the effects asked for so far have ended: all of them, or those that `slot` waits for. */
  ended(slot?: string): Promise<void> | undefined {
    if (this.tails.size === 0) return undefined;
    if (this.perItem && slot !== undefined) return this.tails.get(slot)?.then(ignore);
    return Promise.all(this.tails.values()).then(ignore);
  }
}
