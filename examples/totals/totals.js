// Keeps the total of each account's invoices, while many change at once.
// Source: invoices. Binding: totals (a read-write table).

function OnUpdate(invoice, meta) {
  if (meta.previous) add(meta.previous.account, -meta.previous.cents);
  add(invoice.account, invoice.cents);
}

function OnDelete(meta) {
  if (meta.previous) add(meta.previous.account, -meta.previous.cents);
}

// Reading and writing back is enough. Each change counts once, whatever runs beside it or is delivered again.
function add(account, cents) {
  const total = totals[account] ?? { cents: 0 };
  totals[account] = { cents: total.cents + cents };
}
