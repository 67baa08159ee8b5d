// The price example as a stack. To deploy it: npx cdk deploy -c priceApi=https://your.host/v1
import { App, Stack } from 'aws-cdk-lib';
import { AttributeType, StreamViewType, TableV2 } from 'aws-cdk-lib/aws-dynamodb';
import { fileURLToPath } from 'node:url';
import { Binding, EventingFunction } from 'tablewake/cdk';

const app = new App();
const stack = new Stack(app, 'Prices');
const priceApi =
  (app.node.tryGetContext('priceApi') as string | undefined) ?? 'https://prices.example.com/v1';

const table = (id: string, dynamoStream?: StreamViewType): TableV2 =>
  new TableV2(stack, id, {
    partitionKey: { name: '_id', type: AttributeType.STRING },
    pointInTimeRecoverySpecification: { pointInTimeRecoveryEnabled: true },
    dynamoStream,
  });

new EventingFunction(stack, 'Enrich', {
  functionName: 'enrich',
  entry: fileURLToPath(new URL('../examples/prices/enrich.js', import.meta.url)),
  source: table('Trades', StreamViewType.NEW_AND_OLD_IMAGES),
  bindings: {
    api: Binding.url(priceApi),
    cache: Binding.readWrite(table('Cache')),
    valued: Binding.readWrite(table('Valued')),
  },
});
