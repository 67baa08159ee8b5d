import type { Failure } from '../../lib/local/index.ts';
import type { Copy, Doc, Ring } from './program.ts';

/** G8. A call's write to `mirror` follows its timer operations, so once it lands they are stored. */
export class TimersModel {
  private readonly docs = new Map<number, Doc>();
  /** By item: the versions whose timer may be in the table. */
  private readonly armed = new Map<string, Set<number>>();
  private readonly mustRing = new Map<string, string>();
  private readonly rang = new Set<string>();

  constructor(
    private readonly violate: (message: string) => void,
    private readonly now: () => number,
  ) {}

  called(id: string, doc: Doc | undefined, collapsing: boolean): void {
    // The call may replace or cancel the item's timer at any moment from here on.
    this.mustRing.delete(id);
    if (!doc) return;
    this.docs.set(doc.v, doc);
    // A record that comes again as its item's current state generates the same reference, and so replaces.
    if (doc.once && collapsing)
      for (const key of this.mustRing.keys())
        if (key.startsWith(`${id} `) && key !== `${id} ${doc.v}`) this.mustRing.delete(key);
    if (doc.due) this.armed.set(id, (this.armed.get(id) ?? new Set<number>()).add(doc.v));
  }

  mirrored(id: string, { v, gone }: Copy): void {
    const doc = gone ? undefined : this.docs.get(v);
    if (doc?.due) this.mustRing.set(id, `item ${v}`);
    if (doc?.once) this.mustRing.set(`${id} ${v}`, `once ${v}`);
    const armed = this.armed.get(id) ?? new Set();
    for (const other of armed)
      if (other !== doc?.v && this.docs.get(other)!.due! > this.now()) armed.delete(other);
  }

  fired({ id, v, due, kind }: Ring): void {
    if (this.now() < due) this.violate(`G8: the timer of ${id}@${v} fired ${due - this.now()} ms early`);
    if (kind === 'item' && !this.armed.get(id)?.has(v))
      this.violate(`G8: the timer of ${id}@${v} fired, though cancelled or replaced before it was due`);
  }

  stored({ kind, v }: Ring): void {
    this.rang.add(`${kind} ${v}`);
  }

  /** Call this once every timer is long overdue. */
  audit(failures: readonly Failure[]): void {
    const kept = failures.flatMap(({ context }) => (context as Ring | undefined) ?? []);
    for (const timer of this.mustRing.values())
      if (!this.rang.has(timer) && !kept.some(({ kind, v }) => timer === `${kind} ${v}`))
        this.violate(`G8: the timer "${timer}" never fired`);
  }
}
