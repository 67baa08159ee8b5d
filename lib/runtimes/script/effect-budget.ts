const MAX_BYTES = 16_000_000;
/** Each effect counts as at least this much, so a script is never more than 1,000 effects ahead. */
const BYTES_PER_EFFECT = 16_000;

/** Bounds how far a script may run ahead of its effects, so that an endless loop of writes cannot fill memory. */
export class EffectBudget {
  private bytes = 0;

  /** Counts an effect and its text. True means that the script must wait, and the count starts again. */
  overflows(text = ''): boolean {
    this.bytes += BYTES_PER_EFFECT + text.length;
    if (this.bytes < MAX_BYTES) return false;
    this.bytes = 0;
    return true;
  }
}
