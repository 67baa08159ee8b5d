/** CloudFormation takes an answer of 4,096 bytes, and CDK's Provider adds ids and a note on logs. */
const MAX_REASON_BYTES = 2400;

/** The error that fails a deploy. An answer that is too long is dropped, and the stack then waits for an hour. */
export function deployFailure(message: string): Error {
  const characters = Array.from(message);
  let reason = message;
  // The middle goes, as the end says what state the function is in.
  for (let kept = MAX_REASON_BYTES; Buffer.byteLength(JSON.stringify(reason)) > MAX_REASON_BYTES;) {
    kept = Math.floor(Math.min(kept, characters.length) * 0.9);
    const tail = Math.ceil(kept / 4);
    reason = `${characters.slice(0, kept - tail).join('')} … ${characters.slice(-tail).join('')}`;
  }
  // The Provider appends every line of the stack but the first.
  return Object.assign(new Error(reason), { stack: 'Error' });
}
