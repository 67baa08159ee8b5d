import { deferred } from '../../../core/deferred.ts';

/** A run that reads an item. */
export interface TurnTaker {
  readonly stopped: boolean;
}

interface Claim {
  readonly reader: TurnTaker;
  /** The reader knows that it will write the item, so it waits as long as it takes and keeps its turn until then. */
  readonly patient: boolean;
}

interface Waiter extends Claim {
  readonly resume: () => void;
}

interface Line {
  holder: Claim;
  waiting: Waiter[];
  /** How many of `waiting` have been served. Shifting a long array would be slow. */
  served: number;
  watched: boolean;
}

/**
 * Lets the calls of a batch read an item one at a time, so that each sees the write of the one before and need not
 * run again. Turns only save work: whatever they let through, validation still catches.
 *
 * A read does not say whether a write will follow. A call that writes at once, as most do, passes its turn on before
 * the event loop moves. If one keeps it longer, the item is probably just looked up, and its readers all go ahead
 * together. Those that then meet a conflict come back as patient readers.
 */
export class Turns {
  private readonly lines = new Map<string, Line>();

  constructor(private readonly nextTurnOfEventLoop: () => Promise<void>) {}

  /** The result is undefined if the reader need not wait. It must call `release` later either way. */
  take(cacheKey: string, reader: TurnTaker, patient: boolean): Promise<void> | undefined {
    const line = this.lines.get(cacheKey);
    if (!line || line.holder.reader === reader) {
      const holder = { reader, patient: patient || line?.holder.patient === true };
      if (line) line.holder = holder;
      else this.lines.set(cacheKey, { holder, waiting: [], served: 0, watched: false });
      return undefined;
    }
    const { promise, resolve } = deferred();
    line.waiting.push({ reader, patient, resume: resolve });
    this.watch(cacheKey, line);
    return promise;
  }

  release(cacheKey: string, reader: TurnTaker): void {
    const line = this.lines.get(cacheKey);
    if (line?.holder.reader === reader) this.passOn(cacheKey, line);
  }

  private passOn(cacheKey: string, line: Line): void {
    for (let next = line.waiting[line.served]; next; next = line.waiting[line.served]) {
      line.served++;
      next.resume();
      if (next.reader.stopped) continue;
      line.holder = next;
      return this.watch(cacheKey, line);
    }
    this.lines.delete(cacheKey);
  }

  /** Ends the wait of the impatient once the event loop has moved on. */
  private watch(cacheKey: string, line: Line): void {
    if (line.watched) return;
    line.watched = true;
    void this.nextTurnOfEventLoop().then(() => {
      line.watched = false;
      if (this.lines.get(cacheKey) !== line) return;
      const waiting = line.waiting.slice(line.served);
      line.waiting = waiting.filter(({ patient }) => patient);
      line.served = 0;
      for (const { patient, resume } of waiting) if (!patient) resume();
      if (!line.holder.patient) this.passOn(cacheKey, line);
    });
  }
}
