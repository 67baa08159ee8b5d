import { HOUR, MINUTE, SECOND } from '../../../lib/core/clock.ts';
import { readControl } from '../../../lib/engine/state/control.ts';
import { simulate, type Faults, type FunctionOptions, type Simulation } from '../../../lib/local/index.ts';
import { Dice } from '../dice.ts';
import { randomFaults } from '../faults.ts';
import { freezeUntilOnDeploy } from '../freeze.ts';
import { shortenSleeps, takeShortcut } from '../shortcut.ts';
import { startApi } from './api.ts';
import { delayCommits } from './late-commits.ts';
import { TotalsModel } from './model.ts';
import { Outsider } from './outsider.ts';
import { program, type Variant } from './program.ts';

const STEPS = 3;
const MAX_RACES = 12;

/**
 * One random life of a stateful function, whose totals must end exact. It has no backfill and no replay. The seed
 * fixes the settings and the steps, but requests may interleave differently from one run to the next.
 */
export async function runExactSeed(seed: number): Promise<TotalsModel> {
  const dice = new Dice(`exact plan ${seed}`);
  const runtime = seed % 10 === 0 ? 'script' : 'module';
  const variant: Variant = {
    runtime,
    mayHaveOwnClients: runtime === 'module' && seed % 2 === 1 && seed % 10 !== 9,
    readsTotals: dice.oneIn(2),
  };
  const settings = { shards: dice.pick([1, 1, 2, 4]), batchSize: dice.pick([1, 3, 10, 100, 100]) };
  const api = await startApi();
  const revision = (rev: number): FunctionOptions => program(variant, rev, api.url);
  const sim = await simulate({ ...revision(1), ...settings, seed });
  const model = new TotalsModel(sim, api);
  const restore = seed % 101 === 0 ? undefined : takeShortcut(sim.aws, new Dice(`delays ${seed}`));
  const restoreSleep = shortenSleeps();
  model.tell(`seed ${seed}: ${JSON.stringify({ ...variant, ...settings })}`);
  try {
    await sim.deploy();
    await assertTraits(sim, variant);
    const outsider = new Outsider(sim, model, new Dice(`orders ${seed}`), variant.readsTotals);
    if (!dice.oneIn(3)) raceTheFunction(sim, outsider, new Dice(`races ${seed}`));
    await new Life(sim, model, dice, outsider, revision).live();
  } catch (error) {
    model.violate(`The run ended with ${(error as Error).stack}`);
  } finally {
    await sim.close();
    api.close();
    restore?.();
    restoreSleep();
  }
  return model;
}

/** An innocent edit of the program could otherwise send every seed down the same path of the engine. */
async function assertTraits(sim: Simulation, variant: Variant): Promise<void> {
  const { revision } = await readControl(sim.fn.state);
  const traits = revision?.spec.traits;
  if (traits?.mayHaveOwnClients !== variant.mayHaveOwnClients || traits.readsTotals !== variant.readsTotals)
    throw new Error(`The program has the traits ${JSON.stringify(traits)}.`);
}

/** Slips outside additions in just before the function's transactions, and so after the reads behind them. */
function raceTheFunction(sim: Simulation, outsider: Outsider, dice: Dice): void {
  let left = MAX_RACES;
  sim.aws.interceptors.add(async ({ action }, proceed) => {
    if (action === 'TransactWriteItems' && left > 0 && dice.oneIn(3)) {
      left--;
      await outsider.addToTotal();
    }
    return proceed();
  });
}

class Life {
  private readonly faults: Faults;
  private revisions = 1;
  private mayHaveParked = false;

  constructor(
    private readonly sim: Simulation,
    private readonly model: TotalsModel,
    private readonly dice: Dice,
    private readonly outsider: Outsider,
    private readonly revision: (rev: number) => FunctionOptions,
  ) {
    this.faults = randomFaults(dice);
  }

  async live(): Promise<void> {
    const { sim, model, dice, outsider } = this;
    model.tell(`faults: ${JSON.stringify(this.faults)}`);
    await sim.faults(this.faults);
    const endDelays = dice.oneIn(3)
      ? delayCommits(sim.aws, dice.fork('late'), (event) => model.tell(event))
      : undefined;
    const steps = {
      write: () => outsider.burst().then(() => sim.settle()),
      wait: () => outsider.burst().then(() => sim.advance(dice.pick([2, 15]) * SECOND)),
      update: () => this.update(),
      frozenUpdate: () => this.frozenUpdate(),
      pause: () => this.pause(dice.oneIn(10) ? 13 * HOUR : dice.pick([1, 60]) * SECOND),
      outage: () => this.outage(),
    };
    const names = Object.keys(steps) as (keyof typeof steps)[];
    for (let left = STEPS; left > 0; left--) {
      // Operations take far longer than writes.
      const name = dice.oneIn(2) ? 'write' : dice.pick(names);
      model.tell(`step: ${name}`);
      await steps[name]();
    }
    await sim.settle();
    model.tell('faults: none');
    endDelays?.();
    await sim.faults({});
    await sim.settle();
    // A lease must run out, and a sweep must come, before it is fair to miss a timer.
    for (let left = 3; left > 0 && (await this.hasWorkLeft()); left--) await sim.advance(5 * MINUTE);
    await model.audit();
  }

  private async hasWorkLeft(): Promise<boolean> {
    const { sim } = this;
    if (sim.fn.mapping?.backlog || (await sim.timers()).length > 0) return true;
    return this.mayHaveParked && Boolean((await sim.status()).parked);
  }

  private async update(): Promise<void> {
    this.revisions++;
    await this.amidWrites(() => this.sim.update(this.revision(this.revisions)));
  }

  private async frozenUpdate(): Promise<void> {
    const thaw = freezeUntilOnDeploy(this.sim.aws, ({ action }) => action === 'TransactWriteItems');
    await this.update().finally(thaw);
  }

  private async pause(ms: number): Promise<void> {
    const { sim, outsider } = this;
    if (!(await this.amidWrites(() => sim.pause()))) return;
    await outsider.burst();
    await sim.advance(ms);
    if (ms > HOUR) this.mayHaveParked = true;
    while (!(await this.amidWrites(() => sim.resume())));
  }

  private async outage(): Promise<void> {
    const { sim } = this;
    await sim.faults({ ...this.faults, outages: [this.dice.pick(['totals', 'papers'])] });
    await this.outsider.burst();
    sim.fn.mapping?.flush();
    await sim.aws.timeline.untilQuiet();
    await sim.faults(this.faults);
  }

  /** Says whether the operation succeeded. Only a fault may make it fail, such as a kill of its OnDeploy. */
  private async amidWrites(operation: () => Promise<void>): Promise<boolean> {
    const { sim, model, outsider } = this;
    await outsider.burst();
    const faultsBefore = sim.aws.chance.faultCount;
    sim.fn.mapping?.flush();
    const succeeded = operation().then(
      () => true,
      (error: Error) => {
        if (sim.aws.chance.faultCount === faultsBefore) throw error;
        model.tell(`the operation failed: ${error.message}`);
        return false;
      },
    );
    await Promise.all([succeeded, outsider.burst()]);
    return succeeded;
  }
}
