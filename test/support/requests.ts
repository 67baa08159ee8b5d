import type { Item } from '../../lib/core/items/item.ts';
import { AwsError, type AwsCall } from '../../lib/local/aws/protocol.ts';
import type { Simulation } from '../../lib/local/index.ts';

type Matcher = (call: AwsCall) => boolean;

/** The requests that the function makes from now on. */
export function recordRequests(sim: Simulation): AwsCall[] {
  const calls: AwsCall[] = [];
  sim.aws.interceptors.add((call, proceed) => {
    if (call.caller) calls.push(call);
    return proceed();
  });
  return calls;
}

/** Matches the function's writes to a table, or those whose JSON has `text` in it. */
export function writesTo(table: string, text = ''): Matcher {
  return ({ action, input, caller }) =>
    caller !== undefined &&
    /^((Put|Update|Delete|BatchWrite)Item|TransactWriteItems)$/.test(action) &&
    tablesOf(input).includes(table) &&
    JSON.stringify(input).includes(text);
}

function tablesOf(input: AwsCall['input']): unknown[] {
  const actions = (input['TransactItems'] ?? []) as Record<string, { TableName: string }>[];
  const inTransaction = actions.flatMap((action) => Object.values(action).map(({ TableName }) => TableName));
  return [input['TableName'], ...Object.keys(Object(input['RequestItems'])), ...inTransaction];
}

/** Runs `job` just before the first `times` requests that match. If it throws, that is the answer. */
export function before(sim: Simulation, matches: Matcher, job: (call: AwsCall) => unknown, times = 1): void {
  sim.aws.interceptors.add(async (call, proceed) => {
    if (matches(call) && times-- > 0) await job(call);
    return proceed();
  });
}

/** Runs `job` between the first matching request's effect and its answer. */
export function after(sim: Simulation, matches: Matcher, job: (call: AwsCall) => unknown): void {
  let done = false;
  sim.aws.interceptors.add(async (call, proceed) => {
    const first = !done && (done = matches(call));
    const answer = await proceed();
    if (first) await job(call);
    return answer;
  });
}

export function refuse(sim: Simulation, matches: Matcher, error: string, times = 1): void {
  const fail = (): never => {
    sim.aws.chance.noteFault();
    throw new AwsError(error, 'Refused by the test.');
  };
  before(sim, matches, fail, times);
}

/** The items that land in a table other than the source from now on, in order. Undefined is a delete. */
export function recordWrites(sim: Simulation, table: string): (Item | undefined)[] {
  const items: (Item | undefined)[] = [];
  sim.aws.dynamodb.setStream(table, 'NEW_IMAGE');
  sim.aws.dynamodb.table(table).stream!.read(({ json }) => items.push(JSON.parse(json).dynamodb.NewImage));
  return items;
}

/** An outside request in DynamoDB's own form. */
export function send(sim: Simulation, action: string, input: object): Promise<Record<string, unknown>> {
  return sim.aws.timeline.during(() => sim.aws.dynamodb.handle(action, { TableName: 'source', ...input }));
}

/** The rows of the state table whose partition key starts with `prefix`. */
export async function stateRows(sim: Simulation, prefix: string): Promise<Item[]> {
  const rows: Item[] = [];
  for await (const page of sim.fn.state.scan()) rows.push(...page);
  return rows.filter((row) => row['pk']!.S!.startsWith(prefix));
}

export function schedules(sim: Simulation): string[] {
  return [...sim.aws.scheduler.groups.values()].flatMap((group) => [...group.keys()]);
}
