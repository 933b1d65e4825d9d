import { setTimeout } from 'node:timers/promises';
import { withQuery } from '../http/client.ts';
import type { LoggedEvent } from '../runtime/operations/queries/events.ts';
import type { FeedMessage } from '../runtime/operations/queries/feed.ts';
import type { Detail } from '../runtime/operations/queries/tasks.ts';
import { connect } from './connection.ts';
import type { ClientOptions } from './options.ts';
import { isDaemonUnavailable, RETRY_DELAY_MS } from './retry.ts';
import { readSocket } from './socket.ts';
import { printNotice } from './terminal.ts';

interface FollowHandlers {
  /** Skips the events up to this sequence number. */
  after?: number | undefined;
  onEvent(event: LoggedEvent): void;
  /** The reply that is being streamed: keep `offset` characters, then add `text`. */
  onDraft?(draft: { offset: number; text: string }): void;
  /** Receives a message on disconnection and reconnection. Defaults to printing on stderr. */
  onConnectionChange?: (text: string) => void;
}

/** Emits each of the item's events once, in order, across daemon restarts. Returns its final state. */
export async function followWork(
  options: ClientOptions,
  id: string,
  handlers: FollowHandlers,
): Promise<Detail> {
  const { onConnectionChange: onNote = printNotice } = handlers;
  let { after = 0 } = handlers;
  let connected = true;
  const emitEvents = (events: LoggedEvent[]) => {
    for (const event of events) {
      after = event.seq;
      handlers.onEvent(event);
    }
  };

  for (;;) {
    try {
      // The log is read after the row, so for an ended or archived item it is complete.
      const client = connect(options);
      const item = await client.call('GET /api/runtime/tasks/:id', { id });
      if (!connected) onNote('Reconnected.');
      connected = true;
      for await (const page of client.pages('GET /api/runtime/tasks/:id/events', { id, query: { after } }))
        emitEvents(page.events);
      if (item.ended_at_unix_ms !== undefined) return item;

      const path = withQuery('/api/feed', { work: id, after });
      for await (const message of readSocket<FeedMessage>(options, path)) {
        if (message.type === 'draft') handlers.onDraft?.(message);
        else if (message.rows.some((row) => row.ended_at_unix_ms !== undefined)) break;
        else if (message.type === 'changes') emitEvents(message.events);
      }
    } catch (error) {
      if (!isDaemonUnavailable(error)) throw error;
      if (connected) onNote('Lost the daemon. Waiting for it to come back; Ctrl-C stops waiting.');
      connected = false;
      await setTimeout(RETRY_DELAY_MS);
    }
  }
}
