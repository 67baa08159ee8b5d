const MAX_BYTES = 16_000_000;
/** So that a backlog is also at most 1,000 effects. */
const BYTES_PER_EFFECT = 16_000;

/** Bounds how far a script may run ahead of its effects, so that an endless loop of writes cannot fill memory. */
export class EffectBudget {
  private bytes = 0;

  /** Counts an effect, and says whether the script must now wait. */
  overflows(text = ''): boolean {
    this.bytes += BYTES_PER_EFFECT + text.length;
    if (this.bytes < MAX_BYTES) return false;
    this.bytes = 0;
    return true;
  }
}
