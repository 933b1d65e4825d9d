const MAX_MISSED_BEATS = 12;

/**
 * Calls `onTimeout` once a ping is unanswered for `timeoutMs`. Returns a function that stops the heartbeat.
 * It counts timer ticks, not elapsed time, so a stall of the daemon's event loop counts as one missed beat.
 */
export function startHeartbeat(ping: () => Promise<unknown>, timeoutMs: number, onTimeout: () => void) {
  let missedBeats = 0;
  const timer = setInterval(() => {
    if (missedBeats === 0) void ping().then(() => (missedBeats = 0));
    if (missedBeats++ < MAX_MISSED_BEATS) return;
    clearInterval(timer);
    onTimeout();
  }, timeoutMs / MAX_MISSED_BEATS);
  return () => clearInterval(timer);
}
