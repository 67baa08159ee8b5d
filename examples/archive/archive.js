// Moves a ticket to the archive once it has been closed, and left alone, for some days.
// Source: tickets. Bindings: tickets (the source, read-write), archive (a read-write table), days (a constant).

const DAY = 24 * 60 * 60 * 1000;

function OnUpdate(ticket, meta) {
  // A timer replaces the one with the same reference, so every change starts the wait again.
  if (ticket.status === 'closed') createTimer(move, new Date(Date.now() + days * DAY), meta.id, meta.id);
  else cancelTimer(move, meta.id);
}

function OnDelete(meta) {
  cancelTimer(move, meta.id);
}

function move(id) {
  const ticket = couchbase.get(tickets, { id });
  if (!ticket.success || ticket.doc.status !== 'closed') return;
  archive[id] = ticket.doc;
  // The CAS in its meta spares a ticket that was reopened just now.
  const { error } = couchbase.delete(tickets, ticket.meta);
  if (error?.cas_mismatch) delete archive[id];
}
