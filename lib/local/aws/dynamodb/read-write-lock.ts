import { ignore } from '../../../core/deferred.ts';

/** Lets shared jobs run together and an exclusive job alone. Jobs start in their order of arrival, so none starves. */
export class ReadWriteLock {
  /** Resolves when the exclusive job that arrived last has ended. */
  private lastExclusive: Promise<unknown> = Promise.resolve();
  /** The shared jobs that have arrived since that one, and have not ended. */
  private readonly sharedJobs = new Set<Promise<unknown>>();

  shared<T>(job: () => Promise<T>): Promise<T> {
    const result = this.lastExclusive.then(job);
    const forget = (): boolean => this.sharedJobs.delete(result);
    this.sharedJobs.add(result);
    result.then(forget, forget);
    return result;
  }

  exclusive<T>(job: () => Promise<T>): Promise<T> {
    const result = Promise.allSettled([this.lastExclusive, ...this.sharedJobs]).then(job);
    this.sharedJobs.clear();
    this.lastExclusive = result.then(ignore, ignore);
    return result;
  }
}
