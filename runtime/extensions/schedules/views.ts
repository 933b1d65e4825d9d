import { z } from 'zod';
import { OutboxMessageState } from '../channels/outbox.ts';
import { listDueTimes } from './calendar.ts';
import { ScheduleDefinition } from './definition.ts';
import { type ScheduleHistory, type ScheduleRun, ScheduleRunCause, ScheduleRunStatus } from './history.ts';
import type { ScheduleState, Schedule } from './schedule.ts';

export const UPCOMING_COUNT = 5;

export const ScheduleRunView = z.object({
  id: z.number(),
  due_at_unix_ms: z.number(),
  cause: ScheduleRunCause,
  status: ScheduleRunStatus,
  /** The number of due times in this entry. Greater than 1 only for misses. */
  times: z.number(),
  work_id: z.string().nullable(),
  started_at_unix_ms: z.number().nullable(),
  ended_at_unix_ms: z.number().nullable(),
  detail: z.string().nullable(),
  /** The delivery of the result to the schedule's channel. `error` is that of the last attempt. */
  delivery: z.object({ state: OutboxMessageState, error: z.string().nullable() }).nullable(),
});
export type ScheduleRunView = z.infer<typeof ScheduleRunView>;

export const ScheduleView = z.object({
  name: z.string(),
  definition: ScheduleDefinition,
  version: z.string(),
  state: z.enum(['active', 'paused', 'finished', 'missed']),
  next_unix_ms: z.array(z.number()),
  /** The runs that have not ended. */
  running: z.array(z.string()),
  last_run: ScheduleRunView.nullable(),
});
export type ScheduleView = z.infer<typeof ScheduleView>;

export const toScheduleRunView = (run: ScheduleRun): ScheduleRunView => ({
  id: run.id,
  due_at_unix_ms: run.due_at,
  cause: run.cause,
  status: run.status,
  times: run.times,
  work_id: run.work === null ? null : `w${run.work}`,
  started_at_unix_ms: run.started_at,
  ended_at_unix_ms: run.ended_at,
  detail: run.detail,
  delivery: run.delivery_state && { state: run.delivery_state, error: run.delivery_error },
});

function getState({ paused, nextAt }: ScheduleState, last: ScheduleRun | undefined): ScheduleView['state'] {
  if (paused) return 'paused';
  if (nextAt !== null) return 'active';
  return !last || last.status === 'missed' || last.status === 'skipped' ? 'missed' : 'finished';
}

export function toScheduleView(
  history: ScheduleHistory,
  { name, version, state, running }: Schedule,
): ScheduleView {
  const last = history.getLast(name);
  return {
    name,
    definition: state.definition,
    version,
    state: getState(state, last),
    next_unix_ms: listDueTimes(state.calendar, state.nextAt, UPCOMING_COUNT),
    running: [...running].map(({ id }) => `w${id}`),
    last_run: last ? toScheduleRunView(last) : null,
  };
}
