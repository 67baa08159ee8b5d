/** CloudFormation takes an answer of 4,096 bytes, and CDK's Provider adds ids and a note on logs. */
const MAX_REASON_BYTES = 2400;
/** Each try keeps this share of the characters that the last one kept. */
const SHRINK_FACTOR = 0.9;
/** This share of what is kept comes from the end of the message. */
const TAIL_SHARE = 0.25;

/** The error that fails a deploy. CloudFormation drops an answer that is too long, and then waits for an hour. */
export function deployFailure(message: string): Error {
  const error = new Error(shorten(message));
  // The Provider would append every line of the stack but the first.
  error.stack = 'Error';
  return error;
}

/** Cuts out the middle of a long message, since its end says what state the function is in. */
function shorten(message: string): string {
  const characters = Array.from(message);
  let kept = Math.min(MAX_REASON_BYTES, characters.length);
  let reason = message;
  while (Buffer.byteLength(JSON.stringify(reason)) > MAX_REASON_BYTES) {
    kept = Math.floor(kept * SHRINK_FACTOR);
    const tailLength = Math.ceil(kept * TAIL_SHARE);
    const head = characters.slice(0, kept - tailLength).join('');
    const tail = characters.slice(-tailLength).join('');
    reason = `${head} … ${tail}`;
  }
  return reason;
}
