import { ignore } from './deferred.ts';

/** Runs jobs that share a key one at a time, in the order asked. */
export class KeyedMutex {
  private readonly last = new Map<string, Promise<unknown>>();

  runExclusive<T>(key: string, job: () => Promise<T>): Promise<T> {
    const result = this.last.get(key)?.then(job) ?? job();
    const end = result
      .then(ignore, ignore)
      .then(() => this.last.get(key) === end && this.last.delete(key)) as Promise<unknown>;
    this.last.set(key, end);
    return result;
  }
}
