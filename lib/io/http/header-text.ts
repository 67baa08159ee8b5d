/** Node reads and writes a header as one character for each byte. This gives the UTF-8 bytes of `data` in that form. */
export function toHeaderText(data: string | Uint8Array): string {
  return Buffer.from(data).toString('latin1');
}
