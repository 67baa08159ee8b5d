/** As many connections as tablewake uses, and the SDK's own option for speed. */
export const tuned = {
  cacheMiddleware: true,
  requestHandler: { httpAgent: { keepAlive: true, maxSockets: 64 } },
};
