import { fromDynamodb } from 'aws-lambda-stream/from/dynamodb';
import { batchGetDynamoDB } from 'aws-lambda-stream/queries/dynamodb';
import { putDynamoDB } from 'aws-lambda-stream/sinks/dynamodb';

// Its default of 4 requests at a time would leave it far behind. Its clients allow 50.
const options = { parallel: 50, timeout: 30_000 };
const read = batchGetDynamoDB(options);
const write = putDynamoDB({ ...options, tableName: 'output' });
const orderOf = (unit) => unit.event.raw.new;

function pipeline(steps) {
  return async (event) => {
    await fromDynamodb(event, { pkFn: 'id', eventTypePrefix: 'order' })
      .through(steps)
      .through(write)
      .collect()
      .toPromise(Promise);
    return { batchItemFailures: [] };
  };
}

/** It caches each request's answer for the life of the process. */
function withLookup(idOf, merge) {
  return pipeline((units) =>
    units
      .map((unit) => ({
        ...unit,
        batchGetRequest: {
          RequestItems: { lookup: { Keys: [{ id: idOf(orderOf(unit)) }], ConsistentRead: true } },
        },
      }))
      .through(read)
      .map((unit) => ({
        ...unit,
        putRequest: { Item: merge(orderOf(unit), unit.batchGetResponse.Responses.lookup[0]) },
      })),
  );
}

export const enrich = withLookup(
  () => 'prices',
  (order, prices) => ({ ...order, price: prices.bySymbol[order.symbol] }),
);
export const copy = pipeline((units) =>
  units.map((unit) => ({ ...unit, putRequest: { Item: orderOf(unit) } })),
);
export const filter = pipeline((units) =>
  units
    .filter((unit) => orderOf(unit).quantity < 0)
    .map((unit) => ({ ...unit, putRequest: { Item: orderOf(unit) } })),
);
