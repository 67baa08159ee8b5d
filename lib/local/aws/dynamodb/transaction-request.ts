import { keyAttributes, type Item, type TableSchema } from '../../../core/items/item.ts';
import { AwsError, violation, type Json } from '../protocol.ts';

const MAX_ACTIONS = 100;

const CONDITION = [
  'ConditionExpression',
  'ExpressionAttributeNames',
  'ExpressionAttributeValues',
  'ReturnValuesOnConditionCheckFailure',
];

/** Each kind of action runs as a plain request. A check is a delete that is never committed. */
const KINDS = {
  ConditionCheck: { runsAs: 'DeleteItem', required: ['Key', 'ConditionExpression'], optional: CONDITION },
  Put: { runsAs: 'PutItem', required: ['Item'], optional: CONDITION },
  Delete: { runsAs: 'DeleteItem', required: ['Key'], optional: CONDITION },
  Update: { runsAs: 'UpdateItem', required: ['Key', 'UpdateExpression'], optional: CONDITION },
  Get: {
    runsAs: 'GetItem',
    required: ['Key'],
    optional: ['ProjectionExpression', 'ExpressionAttributeNames'],
  },
};

export type ActionKind = keyof typeof KINDS;

export const WRITE_KINDS: readonly ActionKind[] = ['ConditionCheck', 'Put', 'Delete', 'Update'];

/** One action of a transaction, as the plain request that does the same. */
export interface RequestedAction {
  readonly kind: ActionKind;
  readonly runsAs: string;
  readonly input: Json;
}

/** Checks the form of a transaction whose actions may be of the given kinds, and returns those actions. */
export function readActions(
  { TransactItems: entries }: Json,
  kinds: readonly ActionKind[],
): RequestedAction[] {
  if (!Array.isArray(entries)) throw violation('transactItems', 'not be null');
  if (entries.length === 0) throw violation('transactItems', 'have length greater than or equal to 1');
  if (entries.length > MAX_ACTIONS)
    throw violation('transactItems', `have length less than or equal to ${MAX_ACTIONS}`);
  return entries.map((entry: Json | null, index) => readAction(entry ?? {}, index + 1, kinds));
}

/** An empty key fails the request as a whole, whereas a key of the wrong type only cancels the transaction. */
export function refuseEmptyKey(request: Json, schema: TableSchema | undefined): void {
  if (!schema) return;
  const item = (request['Key'] ?? request['Item']) as Item;
  const empty = keyAttributes(schema).find(({ name }) => item[name]?.S === '' || item[name]?.B === '');
  if (!empty) return;
  const type = empty.type === 'B' ? 'binary' : 'string';
  throw new AwsError(
    'ValidationException',
    'One or more parameter values are not valid. ' +
      `The AttributeValue for a key attribute cannot contain an empty ${type} value. Key: ${empty.name}`,
  );
}

/** The tables that a request names in its `TransactItems`, if it has any. The request may be invalid. */
export function tablesOfTransaction({ TransactItems: entries }: Json): string[] {
  if (!Array.isArray(entries)) return [];
  const actions = entries.flatMap((entry: Record<string, Json | null> | null) => Object.values(entry ?? {}));
  return actions.map((action) => action?.['TableName'] as string);
}

function readAction(entry: Json, position: number, kinds: readonly ActionKind[]): RequestedAction {
  const [kind, ...others] = kinds.filter((candidate) => entry[candidate]);
  if (!kind || others.length > 0)
    throw new AwsError('ValidationException', `TransactItems can only contain one of ${kinds.join(', ')}`);

  const given = entry[kind] as Json;
  const { runsAs, required, optional } = KINDS[kind];
  const missing = required.find((member) => given[member] === undefined || given[member] === null);
  if (missing)
    throw violation(
      `transactItems.${position}.member.${lowerFirst(kind)}.${lowerFirst(missing)}`,
      'not be null',
    );

  // A plain request has more members, such as `Expected`, which must have no effect here.
  const members = ['TableName', ...required, ...optional];
  return { kind, runsAs, input: Object.fromEntries(members.map((member) => [member, given[member]])) };
}

function lowerFirst(name: string): string {
  return name.charAt(0).toLowerCase() + name.slice(1);
}
