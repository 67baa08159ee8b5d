import type { ResourceLimits } from 'node:worker_threads';

/** A handler's thread may use a third of the process's memory, so that the thread runs out before the process. */
export function heapLimits(processMemoryMb: number): ResourceLimits {
  return { maxOldGenerationSizeMb: Math.floor(processMemoryMb / 3) };
}

/** Whether a thread's `error` event says that it reached those limits. A thread may throw anything, even null. */
export function ranOutOfMemory(error: unknown): boolean {
  return (error as NodeJS.ErrnoException | null | undefined)?.code === 'ERR_WORKER_OUT_OF_MEMORY';
}
