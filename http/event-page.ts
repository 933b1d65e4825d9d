import type { Context } from 'koa';
import { z } from 'zod';
import { type EventQuery, LoggedEvent } from '../runtime/operations/queries/events.ts';
import type { CursorPage } from '../runtime/operations/queries/page.ts';
import { BeforeQuery, AfterQuery, setNextLink } from './route.ts';

/** A log is read oldest first; with `before`, newest first. */
export const EventPageQuery = AfterQuery.extend({ before: BeforeQuery.shape.before.unwrap().optional() });

/** `next` is the cursor to resume from, even when no later event exists yet. */
export const EventPage = z.object({ events: z.array(LoggedEvent), next: z.number() });

export function toEventPage(
  ctx: Context,
  { after, before }: EventQuery,
  { items, next, last }: CursorPage<LoggedEvent> & { last: number | undefined },
): z.infer<typeof EventPage> {
  setNextLink(ctx, before === undefined ? 'after' : 'before', next);
  return { events: items, next: last ?? before ?? after };
}
