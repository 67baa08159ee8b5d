import type { Failure } from '../../lib/local/index.ts';
import type { Copy, Doc } from './program.ts';

/** One state that an item has had. */
interface State {
  /** For a delete, that of the item that went. */
  readonly v: number;
  readonly gone: boolean;
  /** The function must hear of it: it is an outside change after the feed boundary. */
  readonly owed: boolean;
  /** It need not, but may. */
  readonly optional?: boolean;
  /** How many disturbances had occurred when it was written. */
  readonly disturbances: number;
  called?: boolean;
  stored?: boolean;
}

interface History {
  readonly states: State[];
  /** The newest state that a call has been given. */
  reached: number;
  /** What the latest call was given. */
  call?: Copy;
  trail?: Copy;
  mirror?: Copy;
}

/** G4 to G7: what may happen to the source's items, given what outside writers did. */
export class ItemsModel {
  /** Whether writes are past the feed boundary. */
  feeding = false;
  /** A backfill or a replay has begun since the last audit, so changes may collapse into the current state. */
  collapsing = false;
  private readonly histories = new Map<string, History>();

  constructor(
    private readonly violate: (message: string) => void,
    /** Counts faults and operations, the only excuses for a repeat. */
    private readonly disturbances: () => number,
  ) {}

  /** `doomed`: the function has just marked the item in order to delete it, so this delete does its work. */
  outsideChange(id: string, before: Doc | undefined, after: Doc | undefined, doomed: boolean): void {
    this.push(id, (after ?? before)!.v, !after, this.feeding && !(doomed && !after), doomed);
  }

  ownChange(id: string, before: Doc | undefined, after: Doc | undefined): void {
    if (id.startsWith('child-')) return;
    const { call } = this.history(id);
    if (!before) this.violate(`G7: the function revived ${id}`);
    else if (before.v !== call?.v || (after && after.v !== before.v))
      this.violate(`G7: the call for ${name(id, call)} overwrote ${name(id, before)}`);
    else if (!same(this.history(id).mirror, before))
      this.violate(`G6: the write-back of ${name(id, before)} passed an earlier write`);
    else if (!after) this.push(id, before.v, true, false);
  }

  called(id: string, copy: Copy, ownWrite: boolean): void {
    if (id.startsWith('child-')) return this.violate(`G7: the function's own item ${id} triggered it`);
    const history = this.history(id);
    const index = this.find(history, copy);
    const state = history.states[index];
    history.call = copy;
    if (!state) return this.violate(`G4: ${name(id, copy)} was delivered, and never existed`);
    const excused = this.collapsing || this.disturbances() > state.disturbances;
    if (!state.owed && !state.optional && !this.collapsing)
      this.violate(`G7: ${name(id, copy)} is no change of the feed's`);
    if (ownWrite && !excused) this.violate(`G7: the write-back of ${name(id, copy)} triggered the function`);
    if (state.called && !excused) this.violate(`G5: ${name(id, copy)} was repeated for no reason`);
    if (index < history.reached && !state.called)
      this.violate(`G5: ${name(id, copy)} followed ${name(id, history.states[history.reached])}`);
    state.called = true;
    history.reached = Math.max(history.reached, index);
  }

  landed(table: 'trail' | 'mirror', id: string, copy: Copy): void {
    const history = this.history(id);
    history[table] = copy;
    if (!same(history.call, copy))
      this.violate(`G5: a write of ${name(id, copy)} landed during the call for ${name(id, history.call)}`);
    if (table === 'trail') return;
    if (!same(history.trail, copy)) this.violate(`G6: the writes of ${name(id, copy)} landed in reverse`);
    const state = history.states.find((each) => same(each, copy));
    if (state) state.stored = true;
  }

  /** Call this once the function has had the time and the peace to catch up. */
  audit(failures: readonly Failure[], backfilled: boolean): void {
    for (const [id, { states, mirror }] of this.histories) {
      const kept = failures
        .filter((failure) => failure.id === id && failure.handler.startsWith('On'))
        .map(({ doc, previous }) => ({ v: ((doc ?? previous) as Doc).v, gone: !doc }));
      for (const state of states.filter(({ owed, stored }) => owed && !stored)) {
        if (!this.collapsing && !kept.some((copy) => same(copy, state)))
          this.violate(`G4: ${name(id, state)} was lost`);
        state.stored = true;
      }
      const last = states.at(-1)!;
      const expected = last.owed || (backfilled && !last.gone);
      const current = last.gone ? mirror?.gone : same(mirror, last);
      if (expected && !current && kept.length === 0)
        this.violate(`G4: the source ends with ${name(id, last)}, and its mirror with ${name(id, mirror)}`);
    }
    this.collapsing = false;
  }

  /** While changes collapse, a delete says only that the item is missing, so it may stand for a later one. */
  private find({ states, reached }: History, copy: Copy): number {
    const exact = states.findIndex((state) => same(state, copy));
    if (!copy.gone || !this.collapsing || states[exact]?.called) return exact;
    const missing = (state: State): boolean => state.gone && state.v >= copy.v;
    const ahead = states.findIndex((state, index) => missing(state) && index >= reached);
    return ahead < 0 ? states.findLastIndex(missing) : ahead;
  }

  private push(id: string, v: number, gone: boolean, owed: boolean, optional?: boolean): void {
    this.history(id).states.push({ v, gone, owed, optional, disturbances: this.disturbances() });
  }

  private history(id: string): History {
    if (!this.histories.has(id)) this.histories.set(id, { states: [], reached: -1 });
    return this.histories.get(id)!;
  }
}

function same(a: Copy | undefined, b: Copy): boolean {
  return a?.v === b.v && !a.gone === !b.gone;
}

function name(id: string, copy: Copy | undefined): string {
  return copy ? `${copy.gone ? 'the delete of ' : ''}${id}@${copy.v}` : 'nothing';
}
