// Stands in for Lambda's runtime: loads a bundle, and invokes its handler for each message.
const [bundle, name] = process.argv.slice(2);
const handler = (await import(bundle))[name];
const loadedAt = performance.now();
let coldMs;

process.on('message', async ({ json, timeoutMs }) => {
  const events = JSON.parse(json);
  for (const event of events) {
    for (const record of event.Records ?? [])
      record.dynamodb.ApproximateCreationDateTime = Math.floor(Date.now() / 1000);
  }
  const [cpu, start] = [process.cpuUsage(), performance.now()];
  const context = {
    awsRequestId: 'bench',
    getRemainingTimeInMillis: () => timeoutMs - (performance.now() - start),
  };
  const results = await Promise.all(events.map((event) => handler(event, context)));
  const wallMs = performance.now() - start;
  const { user, system } = process.cpuUsage(cpu);
  coldMs ??= loadedAt + wallMs;
  process.send({
    results,
    wallMs,
    coldMs,
    cpuMs: (user + system) / 1000,
    peakMb: process.resourceUsage().maxRSS / 1024,
  });
});
process.on('disconnect', () => process.exit());
process.send('ready');
