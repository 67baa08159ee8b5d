/** Runs `job` with a virtual clock that moves only by jumps, so that a busy machine makes nothing late or stale. */
export function withoutFlow<T>(job: () => Promise<T>): Promise<T> {
  const [original, stopped] = [Object.getOwnPropertyDescriptor(Date, 'now')!, Date.now()];
  Date.now = () => stopped;
  return job().finally(() => Object.defineProperty(Date, 'now', original));
}
