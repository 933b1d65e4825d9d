import { setTimeout } from 'node:timers/promises';
import { ApiError } from '../http/client.ts';
import { UnreachableError } from './connection.ts';
import { printNotice } from './terminal.ts';

export const RETRY_DELAY_MS = 250;

/** Whether the daemon is down, or is stopping. */
export const isDaemonUnavailable = (error: unknown): boolean =>
  error instanceof UnreachableError || (error instanceof ApiError && error.status === 503);

/** `request` must be idempotent. */
export async function retryUntilReachable<Reply>(request: () => Promise<Reply>): Promise<Reply> {
  for (;;) {
    try {
      return await request();
    } catch (error) {
      if (!(error instanceof UnreachableError)) throw error;
      await setTimeout(RETRY_DELAY_MS);
    }
  }
}

/** On Ctrl-C, exits without cancelling the work, and prints `watchCommand` for reattaching. */
export function detachOnInterrupt(id: string, watchCommand: string): void {
  process.once('SIGINT', () => {
    printNotice(
      `\n${id} is still running. Watch it with "${watchCommand}", or end it with "troupe tasks kill ${id}".`,
    );
    process.exit(130);
  });
}
