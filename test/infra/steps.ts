import { expect } from 'vitest';
import type { DeployOptions } from '../rig/cloudformation.ts';
import { startRig, type Assembly, type Rig } from '../rig/rig.ts';

export const anotherResourceFails = () => {
  throw new Error('Another resource failed.');
};

export async function running(assembly: Assembly, options?: DeployOptions): Promise<Rig> {
  const rig = await startRig();
  expect([await rig.deploy(assembly, options), rig.stack.reason]).toEqual(['CREATE_COMPLETE', undefined]);
  return rig;
}

/** What becomes of a new item in the source. */
export async function handled(rig: Rig, id: string) {
  await rig.table('Source').put(id, {});
  await rig.aws.settle();
  return rig.table('Dst').get(id);
}

/** Only versions that the stack still has may be named in the control row. */
export async function expectLiveWiring(rig: Rig) {
  const { wiring } = await rig.control();
  expect(wiring).toEqual(JSON.parse(rig.resource('Custom::TablewakeFunction').props.Wiring));
  expect(Object.values(wiring!.versions).filter((arn) => !rig.aws.lambda.functions.has(arn))).toEqual([]);
}
