/** As many connections as tablewake uses. */
export const tuned = {
  requestHandler: { httpAgent: { keepAlive: true, maxSockets: 64 } },
};
