import { ignore } from './deferred.ts';

/** Runs jobs that share a key one at a time, in the order in which they were asked for. */
export class KeyedMutex {
  /** For each key in use, a promise that resolves when its last job has ended, whether or not that job failed. */
  private readonly lastEnds = new Map<string, Promise<void>>();

  runExclusive<T>(key: string, job: () => Promise<T>): Promise<T> {
    const previous = this.lastEnds.get(key);
    const result = previous ? previous.then(job) : job();
    const end = result.then(ignore, ignore).then(() => {
      if (this.lastEnds.get(key) === end) this.lastEnds.delete(key);
    });
    this.lastEnds.set(key, end);
    return result;
  }
}
