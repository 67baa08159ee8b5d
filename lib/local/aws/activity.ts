import type { Timeline, Urgency } from './timeline.ts';

/** A Lambda invocation or a state machine execution. It keeps the timeline busy, except while it sleeps. */
export class Activity {
  private release: () => void;
  private sleeping?: { readonly cancelEvent: () => void; readonly resume: () => void };

  constructor(private readonly timeline: Timeline) {
    this.release = timeline.hold();
  }

  sleep(ms: number, urgency: Urgency): Promise<void> {
    return new Promise((resume) => {
      const cancelEvent = this.timeline.at(this.timeline.now() + ms, () => this.wake(), urgency);
      this.sleeping = { cancelEvent, resume };
      this.release();
    });
  }

  /** Ends the sleep now, if there is one. */
  wake(): void {
    if (!this.sleeping) return;
    const { cancelEvent, resume } = this.sleeping;
    this.sleeping = undefined;
    cancelEvent();
    this.release = this.timeline.hold();
    resume();
  }

  /** A sleep that is under way never resolves. The hold lasts one more turn, as in `Timeline.during`. */
  end(): void {
    this.sleeping?.cancelEvent();
    this.sleeping = undefined;
    setImmediate(this.release);
  }
}
