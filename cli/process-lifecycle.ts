import { type Logger, pino } from 'pino';

/* Logging and signal handling shared by `troupe serve` and `troupe node`. */

/** Under `npm start` one Ctrl-C arrives twice: from the terminal, and forwarded by npm. */
const DUPLICATE_SIGINT_MS = 200;

export function createProcessLogger(): Logger {
  const logger = pino({ base: null }, process.stderr);
  // An unhandled rejection in one item must not terminate the process.
  process.on('unhandledRejection', (err) => logger.error({ err }, 'unhandled rejection'));
  return logger;
}

/** `drain` aborts on the first termination signal, and `force` on the second. The caller must exit. */
export function handleStopSignals(logger: Logger): { drain: AbortSignal; force: AbortSignal } {
  const [drain, force] = [new AbortController(), new AbortController()];
  let duplicatesUntil = 0;
  const handleSignal = (signal: NodeJS.Signals) => {
    // A closing terminal also sends SIGHUP twice, which is not a request for a forced stop.
    const isDuplicate = signal === 'SIGHUP' || (signal === 'SIGINT' && performance.now() < duplicatesUntil);
    if (drain.signal.aborted) return void (isDuplicate || force.abort());
    if (signal === 'SIGINT') duplicatesUntil = performance.now() + DUPLICATE_SIGINT_MS;
    logger.info(
      { signal },
      'shutting down once the effects in flight have ended; a second signal stops at once',
    );
    drain.abort();
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, handleSignal);
  // Ctrl-C also ends the reader of a pipe, such as `tee`. The resulting EPIPE must not abort the drain.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  return { drain: drain.signal, force: force.signal };
}
