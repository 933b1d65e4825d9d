import { useActorRef } from '@xstate/svelte';
import { withQuery } from '../../../http/client.ts';
import type { LoggedEvent } from '../../../runtime/operations/queries/events.ts';
import type { FeedMessage } from '../../../runtime/operations/queries/feed.ts';
import { api } from '../../data/api.ts';
import { connectionMachine } from '../../data/connection.ts';

/** The maximum number of events rendered at once. */
const PAGE_SIZE = 300;

export interface ConversationPage {
  /** Oldest first. */
  events: LoggedEvent[];
  hasEarlier: boolean;
}

/** Fetches the page of events whose `seq` is below `before`. The default is the latest page. */
export async function fetchEvents(id: string, before = Number.MAX_SAFE_INTEGER): Promise<ConversationPage> {
  const query = { before, limit: PAGE_SIZE };
  const { reply, next } = await api.page('GET /api/runtime/tasks/:id/events', { id, query });
  return { events: reply.events.reverse(), hasEarlier: next !== undefined };
}

/** Streams one item's latest events and partial reply, for the lifetime of the owning component. */
export class EventTail {
  events = $state.raw<LoggedEvent[]>([]);
  draft = $state('');
  /** True once older events have been removed from `events`. */
  hasDropped = $state(false);

  /** `initialEvents`: the latest events, oldest first. If undefined, only `draft` is streamed. */
  constructor(
    private readonly id: string,
    private readonly initialEvents?: LoggedEvent[],
  ) {
    this.events = initialEvents ?? [];
    useActorRef(connectionMachine, { input: this });
  }

  /** Each connection resumes after the last received `seq`, so no event is lost or duplicated. */
  path(): string {
    const events = this.initialEvents ? { after: this.events.at(-1)?.seq ?? 0 } : { events: false };
    return withQuery('/api/feed', { work: this.id, ...events });
  }

  receive(message: FeedMessage): void {
    if (message.type === 'snapshot') this.draft = '';
    else if (message.type === 'draft') this.draft = this.draft.slice(0, message.offset) + message.text;
    else if (message.events.length > 0) {
      const events = [...this.events, ...message.events];
      this.hasDropped ||= events.length > PAGE_SIZE;
      this.events = events.slice(-PAGE_SIZE);
    }
  }
}
