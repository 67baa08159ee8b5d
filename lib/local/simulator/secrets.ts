import { digest } from '../../core/items/content.ts';

/** The credentials of one revision's URL bindings, on their way to the stand-in for Secrets Manager. */
export class LocalSecrets {
  readonly byId = new Map<string, string>();

  /**
   * Returns the id of the secret, which is a digest of its value. A revision that fails the gate therefore cannot
   * change a secret that the running revision uses.
   */
  add(value: string): string {
    const id = digest(value);
    this.byId.set(id, value);
    return id;
  }
}
