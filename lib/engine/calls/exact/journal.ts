import { cacheKeyOf } from '../../../io/tables/address.ts';

/** One operation of a call, and what came of it. Steps are stored, so their form must stay readable. */
export interface JournalStep {
  readonly operation: 'read' | 'query' | 'http' | 'write';
  /** The table, or the URL binding. */
  readonly target: string;
  /** The item's id, or a digest of the query or request. */
  readonly key: string;
  /** For a plain write, a digest of its content. A write without one is stateful. */
  readonly content?: string;
  answer?: unknown;
}

export type JournalStepName = Pick<JournalStep, 'operation' | 'target' | 'key'>;

/** The steps that one commit adds to a stored journal. */
export interface JournalChunk {
  /** Orders the chunks of one journal. */
  readonly sequence: number;
  /** The id of the code that took the steps. It is absent if a rerun cannot be expected to take the same ones. */
  readonly code?: string;
  /** The steps are the whole journal, and replace those of earlier chunks. */
  readonly whole: boolean;
  readonly steps: readonly JournalStep[];
}

/** A trigger as it is stored in a failure or a parked batch. */
export type WithJournal<Trigger> = Trigger & { readonly journal?: readonly JournalChunk[] };

/**
 * What the runs of one call have done so far. A call may have to run again after some of its effects are stored:
 * after a conflict, a crash or a throw. It then starts from the top, and each operation is looked up here first.
 *
 *   first run   read A   read B   write A  |commit|  request   write B  |conflict on B|
 *               `------- applied --------'           `----- tail -----'
 *   second run  as was   anew     skipped            answered  written
 *
 * - The write of A is applied, so it is skipped. The read of A is settled by it, and must give its old answer, or
 *   the rest of the call would work with a total that it never stored.
 * - The read of B is applied too, but nothing stored rests on it. After a crash it would give its old answer. After
 *   the conflict B is contended, so it is read anew. From then on the run is no longer faithful to the first.
 * - The request has left, so if the second run asks the same, it gets the recorded answer.
 */
export class Journal {
  /** How many runs have sent a request, instead of finding its answer here. */
  runsWithRequests = 0;
  private hasSentRequest = false;
  /** The steps of the stretches that are stored. */
  private applied = new Set<JournalStep>();
  /** The steps since then. */
  private tail: JournalStep[] = [];
  /** The applied steps that no chunk holds yet. It is undefined if the next chunk must be whole. */
  private unsaved?: JournalStep[] = [];
  private sequence = 0;
  /** The earlier steps that this run has not taken again, by operation and target, and then by key. */
  private readonly expected = new Map<string, Map<string, JournalStep[]>>();
  /** The applied reads on which an applied write was built. A rerun must get the same answers. */
  private readonly settled = new Set<JournalStep>();
  /** The items that have an applied stateful write, by cache key. */
  private readonly written = new Set<string>();
  /** The items on which the call has met a conflict, by cache key. */
  private readonly contended = new Set<string>();
  /** For a settled read, the attributes that no applied write rests on, and that the next runs must read anew. */
  private readonly outdated = new Map<JournalStep, string[]>();
  /** Whether the next run starts with the same code and trigger as the run that took the steps. */
  private repeatable = true;
  /** Whether this run has had the same answers as the last, so that it differs only by chance or by the time. */
  private faithful = true;

  constructor(
    private readonly code: string,
    chunks: readonly JournalChunk[] = [],
  ) {
    for (const chunk of chunks.toSorted((a, b) => a.sequence - b.sequence)) {
      if (chunk.sequence <= this.sequence) continue;
      if (chunk.whole) this.applied.clear();
      for (const step of chunk.steps) this.applied.add(step);
      this.sequence = chunk.sequence;
      this.repeatable = chunk.code === code;
    }
  }

  /** Returns whether the run must ask for every answer, because the journal has some that it needs. */
  startRun(): boolean {
    // A request that has left cannot be taken back, so its answer is kept even if its stretch was discarded. The
    // discarded reads are kept only to tell whether this run still has reason to send the same request.
    const unreached = Array.from(this.expected.values(), (byKey) => Array.from(byKey.values())).flat(2);
    const discarded = [...this.tail, ...unreached].filter(
      (step) => !isEffect(step) && !this.applied.has(step),
    );
    const hasAnswers = this.applied.size > 0 || discarded.some(({ operation }) => operation === 'http');
    this.tail = [];
    this.hasSentRequest = false;
    this.faithful = this.repeatable;
    this.expected.clear();
    if (hasAnswers) for (const step of [...this.applied, ...discarded]) this.expect(step);
    this.findSettledReads();
    return hasAnswers;
  }

  /**
   * Takes the earlier step that this operation repeats, if there is one. The caller must `repeat` or `revise` it.
   * `inOrder` says that the handler takes its steps one at a time, as a script does. The next step of the same kind is then the same
   * step even under another key, such as one made from the time.
   */
  take(name: JournalStepName, inOrder: boolean): JournalStep | undefined {
    const byKey = this.expected.get(kindOf(name));
    const steps =
      byKey?.get(name.key) ?? (inOrder && this.faithful ? byKey?.values().next().value : undefined);
    const step = steps?.shift();
    if (step && steps?.length === 0) byKey?.delete(step.key);
    return step;
  }

  /** Counts an earlier step as this run's own. */
  repeat(step: JournalStep): void {
    if (!this.applied.has(step)) this.tail.push(step);
  }

  /** Drops a step that this run takes anew. `differs` says that it came out differently. */
  revise(step: JournalStep, differs: boolean): void {
    if (differs) this.faithful = false;
    if (!this.applied.delete(step)) return;
    this.unsaved = undefined;
    // The later applied steps may have been built on the answer that is now gone.
    if (differs) this.repeatable = false;
  }

  record(step: JournalStep): void {
    this.tail.push(step);
    if (step.operation !== 'http' || this.hasSentRequest) return;
    this.hasSentRequest = true;
    this.runsWithRequests++;
  }

  /** Takes back steps of this run whose stretch was discarded, while the run goes on. */
  retract(reads: readonly JournalStep[]): void {
    const retracted = new Set(reads);
    this.tail = this.tail.filter((step) => !isEffect(step) && !retracted.has(step));
    for (const step of reads) this.revise(step, false);
  }

  isApplied(step: JournalStep): boolean {
    return this.applied.has(step);
  }

  /** Whether a read of the item `id` must give what `step` found. If not, it is made again. */
  binds(step: JournalStep, id: string): boolean {
    if (this.settled.has(step)) return true;
    return this.applied.has(step) && step.key === id && !this.contended.has(cacheKeyOf(step.target, id));
  }

  markOutdated(step: JournalStep, attributes: readonly string[]): void {
    this.outdated.set(step, [...this.outdatedAttributes(step), ...attributes]);
  }

  outdatedAttributes(step: JournalStep): readonly string[] {
    return this.outdated.get(step) ?? [];
  }

  /** Gives an applied read the answer in which its outdated attributes are current. */
  amend(step: JournalStep, answer: unknown): void {
    step.answer = answer;
    this.unsaved = undefined;
  }

  /** Whether an item that an applied query found must be read again. */
  isOutdated(cacheKey: string): boolean {
    return this.contended.has(cacheKey) && !this.written.has(cacheKey);
  }

  /** Whether `step` has done the work of a write. A plain write is made again if other answers have changed it. */
  covers(step: JournalStep, content: string | undefined): boolean {
    if (step.content === undefined) return true;
    return content !== undefined && (step.content === content || this.faithful);
  }

  isContended(cacheKey: string): boolean {
    return this.contended.has(cacheKey);
  }

  noteConflict(cacheKeys: Iterable<string>): void {
    for (const cacheKey of cacheKeys) this.contended.add(cacheKey);
  }

  /** What to store with a commit that does not complete the call. */
  nextChunk(): JournalChunk {
    const steps = [...(this.unsaved ?? this.applied), ...this.tail];
    const code = this.repeatable ? this.code : undefined;
    return { sequence: this.sequence + 1, code, whole: !this.unsaved, steps };
  }

  /** The effects so far are stored. `saved` says that `nextChunk` was stored with them. */
  markApplied(saved: boolean): void {
    for (const step of this.tail.splice(0)) {
      if (isStatefulEffect(step)) this.forgetOutdated(step);
      this.applied.add(step);
      this.unsaved?.push(step);
    }
    if (!saved) return;
    this.unsaved = [];
    this.sequence++;
  }

  /**
   * Prepares for a run that is meant to go differently, such as a retry after a throw. It reads and asks anew, except
   * for the items that it has already changed.
   */
  keepOnlyEffects(): void {
    this.findSettledReads();
    this.applied = new Set(
      Array.from(this.applied).filter((step) => isEffect(step) || this.settled.has(step)),
    );
    this.tail = [];
    this.expected.clear();
    this.unsaved = undefined;
    this.repeatable = false;
  }

  /** What a failure must keep for its replay. Plain writes are safe to repeat, so those alone need nothing. */
  forFailure(): JournalChunk[] | undefined {
    this.keepOnlyEffects();
    return Array.from(this.applied).some(isStatefulEffect) ? [this.nextChunk()] : undefined;
  }

  /** Once a write that rests on the attributes is applied, they are settled too. */
  private forgetOutdated(write: JournalStep): void {
    for (const read of this.outdated.keys())
      if (read.target === write.target && read.key === write.key) this.outdated.delete(read);
  }

  private findSettledReads(): void {
    const { written } = this;
    written.clear();
    this.settled.clear();
    for (const step of Array.from(this.applied).reverse()) {
      const cacheKey = cacheKeyOf(step.target, step.key);
      if (isStatefulEffect(step)) written.add(cacheKey);
      else if (step.operation === 'read' && written.has(cacheKey)) this.settled.add(step);
    }
  }

  private expect(step: JournalStep): void {
    const byKey = this.expected.get(kindOf(step)) ?? new Map<string, JournalStep[]>();
    const steps = byKey.get(step.key) ?? [];
    steps.push(step);
    byKey.set(step.key, steps);
    this.expected.set(kindOf(step), byKey);
  }
}

function kindOf({ operation, target }: JournalStepName): string {
  return `${operation} ${target}`;
}

function isEffect({ operation }: JournalStep): boolean {
  return operation === 'write';
}

function isStatefulEffect(step: JournalStep): boolean {
  return isEffect(step) && step.content === undefined;
}
