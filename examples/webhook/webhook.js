// Posts each changed document to a webhook, and tries again after 1, 2, 4 and 8 minutes.
// Bindings: docs (the source, read-only), hook (a URL), undelivered (a read-write table).

const MINUTE = 60 * 1000;
const MAX_ATTEMPTS = 5;

function OnUpdate(doc, meta) {
  cancelTimer(retry, meta.id);
  deliver(meta.id, doc, 1);
}

// A timer's context is small, so it holds the key and not the document.
function retry({ id, attempt }) {
  const doc = docs[id];
  if (doc !== undefined) deliver(id, doc, attempt);
}

function deliver(id, doc, attempt) {
  const problem = post({ id, doc });
  if (!problem) delete undelivered[id];
  else if (attempt === MAX_ATTEMPTS) undelivered[id] = { problem };
  else
    createTimer(retry, new Date(Date.now() + 2 ** (attempt - 1) * MINUTE), id, { id, attempt: attempt + 1 });
}

function post(body) {
  try {
    const { status } = curl('POST', hook, { body });
    return status < 300 ? undefined : `status ${status}`;
  } catch (error) {
    if (error instanceof CurlError) return error.message;
    throw error;
  }
}
