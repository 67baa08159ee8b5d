// Keeps the total of each account's invoices, while many change at once.
// Source: invoices. Binding: totals (a read-write table).

function OnUpdate(invoice, meta) {
  if (meta.previous && meta.previous.account !== invoice.account) OnDelete(meta);
  setAmount(invoice.account, meta.id, invoice.cents);
}

function OnDelete(meta) {
  if (meta.previous) setAmount(meta.previous.account, meta.id, undefined);
}

// A change may be delivered twice. Keeping each amount by its invoice makes that harmless.
function setAmount(account, invoiceId, cents) {
  for (;;) {
    const read = couchbase.get(totals, { id: account });
    const amounts = { ...read.doc?.amounts, [invoiceId]: cents };
    const next = { amounts, cents: Object.values(amounts).reduce((sum, each = 0) => sum + each, 0) };
    // Either write is refused if another call came between, and then the loop reads again.
    const written = read.success
      ? couchbase.replace(totals, read.meta, next)
      : couchbase.insert(totals, { id: account }, next);
    if (written.success) return;
  }
}
