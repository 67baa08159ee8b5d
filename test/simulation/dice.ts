import { hash } from 'node:crypto';

/** Random choices that a seed repeats. */
export class Dice {
  private throws = 0;

  constructor(private readonly seed: string) {}

  /** Dice for choices whose number varies from run to run, and so must not disturb these. */
  fork(purpose: string): Dice {
    return new Dice(`${this.seed} ${purpose}`);
  }

  /** From 0 up to `limit`. */
  below(limit: number): number {
    return hash('sha1', `${this.seed} ${this.throws++}`, 'buffer').readUIntBE(0, 6) % limit;
  }

  oneIn(count: number): boolean {
    return this.below(count) === 0;
  }

  pick<const T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)]!;
  }
}
