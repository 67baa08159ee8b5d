import { HOUR, MINUTE, SECOND } from '../../lib/core/clock.ts';
import { simulate, type Faults, type Simulation } from '../../lib/local/index.ts';
import { Dice } from './dice.ts';
import { randomFaults } from './faults.ts';
import { freezeUntilOnDeploy, writes } from './freeze.ts';
import { Model } from './model.ts';
import { Outsider } from './outsider.ts';
import { programs, type Version } from './program.ts';
import { takeShortcut } from './shortcut.ts';

const STEPS = 7;

/**
 * One random life of a function, checked against the model. The seed fixes the settings and the steps. Sockets
 * and threads are real, so requests may interleave differently from one run to the next.
 */
export async function runSeed(seed: number): Promise<Model> {
  const dice = new Dice(`plan ${seed}`);
  const runtime = seed % 10 === 0 ? 'script' : 'module';
  const feedBoundary = dice.oneIn(3) ? 'everything' : 'from_now';
  const settings = {
    feedBoundary,
    shards: dice.pick([1, 1, 2, 3]),
    batchSize: dice.pick([1, 3, 10, 100]),
  } as const;
  const sim = await simulate({ ...programs[runtime]({ rev: 1, broken: false }), ...settings, seed });
  const model = new Model(sim);
  const restore = seed % 25 === 0 ? undefined : takeShortcut(sim.aws, new Dice(`delays ${seed}`));
  model.tell(`seed ${seed}: ${runtime} ${JSON.stringify(settings)}`);
  try {
    await new Life(sim, model, dice, seed, programs[runtime], feedBoundary === 'everything').live();
  } catch (error) {
    model.violate(`The run ended with ${(error as Error).stack}`);
  } finally {
    await sim.close();
    restore?.();
  }
  return model;
}

class Life {
  private readonly outsider: Outsider;
  private version: Version = { rev: 1, broken: false };
  private revisions = 1;
  private faults: Faults = {};
  private racing = true;

  constructor(
    private readonly sim: Simulation,
    private readonly model: Model,
    private readonly dice: Dice,
    private readonly seed: number,
    private readonly program: (typeof programs)['script'],
    private readonly backfills: boolean,
  ) {
    this.outsider = new Outsider(sim, new Dice(`writes ${seed}`));
    this.outsider.needs = 2;
  }

  async live(): Promise<void> {
    const { sim, model, dice, outsider } = this;
    await outsider.burst();
    await this.setFaults(randomFaults(dice));
    const stopRacing = this.raceTheFunction();
    model.items.collapsing = this.backfills;
    while (!(await model.operate(() => sim.deploy(), 1)));
    model.items.feeding = true;

    const steps = {
      write: () => outsider.burst().then(() => sim.settle()),
      wait: () => outsider.burst().then(() => sim.advance(dice.pick([2, 15, 90]) * SECOND)),
      update: () => this.amidWrites(() => this.update(dice.oneIn(3))),
      frozenUpdate: () => this.frozenUpdate(),
      pause: () => this.pause(dice.oneIn(6) ? 13 * HOUR : dice.pick([1, 60]) * SECOND),
      replay: () => this.amidWrites(() => this.replay()),
      outage: () => this.outage(),
      audit: () => this.audit(),
    };
    const names = ['write', 'write', 'wait', ...Object.keys(steps)] as (keyof typeof steps)[];
    for (let left = STEPS; left > 0 && model.violations.length === 0; left--) {
      const name = dice.pick(names);
      model.tell(`step: ${name}`);
      await steps[name]();
    }
    stopRacing();
    if (model.violations.length === 0) await this.end();
  }

  /** A revision that takes every document is given the failures, after which nothing may be missing. */
  private async end(): Promise<void> {
    const { sim, model } = this;
    await this.audit();
    if ((await sim.failures()).length === 0) return;
    await this.setFaults({});
    await this.update(false);
    await this.replay();
    await this.audit();
    if ((await sim.failures()).length > 0) model.violate('G4: a failure survived its replay');
  }

  private async audit(): Promise<void> {
    const { sim, model, faults } = this;
    await this.setFaults({});
    this.racing = false;
    // A lease must run out, and a sweep must come, before it is fair to miss a timer.
    await sim.advance(11 * MINUTE);
    const [failures, status] = [await sim.failures(), await sim.status()];
    // A known gap, which docs/guarantees.md states: a fallback to a record from before a backfill or a replay starts
    // the collapsing again. So the stream is kept from going back that far.
    if (model.items.collapsing) for (const shard of sim.fn.mapping!['shards']) shard.forgetCheckpoints();
    model.items.audit(failures, this.backfills);
    model.timers.audit(failures);
    for (const { error } of failures)
      if (error !== 'Error: too new') model.violate(`G9: a failure was kept for "${error}"`);
    if (status.parked || status.replaying || status.backfill) model.violate('G4: catching up never ends');
    if ((await sim.timers()).length > 0) model.violate('G8: a timer is left over');
    if (sim.fn.mapping!.trimmed > 0) model.violate('G4: records outlived the stream');
    this.racing = true;
    await this.setFaults(faults);
  }

  private async update(broken: boolean): Promise<void> {
    const version = { rev: ++this.revisions, broken };
    if (await this.model.operate(() => this.sim.update(this.program(version)), version.rev)) {
      this.version = version;
      if (broken) this.model.violate('G2: a broken revision passed the gate');
    }
    this.outsider.needs = this.revisions + 1;
  }

  private async frozenUpdate(): Promise<void> {
    // A script's thread reports a call only at its end, so one that began before a freeze would seem to follow it.
    const thaw =
      this.program === programs.module
        ? freezeUntilOnDeploy(this.sim.aws, (call) => writes(call, 'trail'))
        : undefined;
    await this.amidWrites(() => this.update(this.dice.oneIn(3))).finally(thaw);
  }

  private async pause(ms: number): Promise<void> {
    const { sim, model, outsider } = this;
    await this.amidWrites(() => model.operate(() => sim.pause(), undefined));
    for (let part = 0; part < 2; part++) await outsider.burst().then(() => sim.advance(ms));
    while (!(await this.amidWrites(() => model.operate(() => sim.resume(), this.version.rev))));
  }

  private async replay(): Promise<void> {
    this.model.items.collapsing = true;
    await this.sim.fn.admin.operate({ kind: 'replay' });
  }

  private async outage(): Promise<void> {
    await this.sim.faults({ ...this.faults, outages: [this.dice.pick(['mirror', 'rates'])] });
    await this.outsider.burst();
    this.sim.fn.mapping!.flush();
    await this.sim.aws.timeline.untilQuiet();
    await this.setFaults(this.faults);
  }

  private async amidWrites<T>(job: () => Promise<T>): Promise<T> {
    await this.outsider.burst();
    this.sim.fn.mapping!.flush();
    return (await Promise.all([job(), this.outsider.burst()]))[0];
  }

  /** Slips outside writes in just before and just after the function's own requests to the source. */
  private raceTheFunction(): () => void {
    const dice = new Dice(`races ${this.seed}`);
    let left = 12;
    const race = async (): Promise<void> => {
      if (this.racing && this.model.items.feeding && dice.oneIn(6) && left-- > 0) await this.outsider.write();
    };
    this.sim.aws.interceptors.add(async ({ input }, proceed) => {
      if (input['TableName'] !== 'source' && !('source' in Object(input['RequestItems']))) return proceed();
      await race();
      return proceed().finally(race);
    });
    return () => (left = 0);
  }

  private setFaults(faults: Faults): Promise<void> {
    this.faults = faults;
    this.model.tell(`faults: ${JSON.stringify(faults)}`);
    return this.sim.faults(faults);
  }
}
