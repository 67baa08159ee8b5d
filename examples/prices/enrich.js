// Values each trade at the day's closing price.
// Bindings: api (URL), cache and valued (read-write tables).

const DAY = 24 * 60 * 60 * 1000;

function OnDeploy(action) {
  log(`OnDeploy: ${action.reason} after ${Math.round(action.delay / 60000)} min`);
  refreshPrices();
}

function refreshPrices() {
  const response = curl('GET', api, { path: '/closing-prices' });
  if (response.status !== 200) throw new Error(`the price API answered ${response.status}`);
  cache['prices'] = response.body;
  createTimer(refreshDaily, new Date(Date.now() + DAY), 'daily', {});
}

function refreshDaily() {
  // Replaced by tomorrow's timer unless the refresh throws.
  createTimer(refreshDaily, new Date(Date.now() + DAY / 24), 'daily', {});
  refreshPrices();
  log('refreshed the prices');
}

function OnUpdate(trade, meta) {
  const price = cache['prices'][trade.symbol];
  if (price === undefined) throw new Error(`there is no price for ${trade.symbol}`);
  valued[meta.id] = { ...trade, price, value: price * trade.quantity };
}

function OnDelete(meta) {
  delete valued[meta.id];
}
