// When a customer is deleted, so are their orders.
// Source: customers. Binding: orders (a read-write table with the index byCustomer, keyed by `customer`).

function OnDelete(meta) {
  let count = 0;
  for (const order of couchbase.query(orders, { index: 'byCustomer', partition: meta.id })) {
    delete orders[order.meta.id];
    count++;
  }
  log(`deleted ${count} orders of ${meta.id}`);
}
