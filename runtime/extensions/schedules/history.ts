import { z } from 'zod';
import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import type { OutboxMessage } from '../channels/outbox.ts';
import { Counter } from '../../store/counter.ts';
import type { Store } from '../../store/store.ts';
import { truncateWithNote } from '../../lib/text.ts';

const MAX_HISTORY_ENTRIES = 200;

export const ScheduleRunCause = z.enum(['due', 'catch_up', 'manual']);
export const ScheduleRunStatus = z.enum([
  'waiting',
  'running',
  'succeeded',
  'failed',
  'cancelled',
  'skipped',
  'missed',
]);

/** The history entry of a due time or of a manual run. */
export interface ScheduleRun {
  id: number;
  schedule: string;
  due_at: number;
  cause: z.infer<typeof ScheduleRunCause>;
  status: z.infer<typeof ScheduleRunStatus>;
  /** The number of due times. Consecutive misses share one entry. */
  times: number;
  work: number | null;
  started_at: number | null;
  ended_at: number | null;
  /** The result, or the reason why there is none. */
  detail: string | null;
  /** The state of the outbox message with the result. An SQL trigger updates both delivery fields. */
  delivery_state: OutboxMessage['state'] | null;
  delivery_error: string | null;
}

/** Identifies a run by its history entry or by its job. */
export type ScheduleRunKey = { id: number } | { work: number };

/** The `schedule_runs` table. */
export class ScheduleHistory {
  readonly #ids: Counter;

  constructor(private readonly store: Store) {
    this.#ids = new Counter(store, 'schedule_run');
  }

  /** Returns a new entry. `saveRun` stores it. */
  createRun(schedule: string, due_at: number, cause: ScheduleRun['cause']): ScheduleRun {
    const emptyFields = { work: null, started_at: null, ended_at: null, detail: null };
    const delivery = { delivery_state: null, delivery_error: null };
    return {
      id: this.#ids.next(),
      schedule,
      due_at,
      cause,
      status: 'waiting',
      times: 1,
      ...emptyFields,
      ...delivery,
    };
  }

  saveRun(run: ScheduleRun): ScheduleRun {
    this.store.write(
      `INSERT OR REPLACE INTO schedule_runs (id, schedule, due_at, cause, status, times, work, started_at, ended_at, detail)
         VALUES (@id, @schedule, @due_at, @cause, @status, @times, @work, @started_at, @ended_at, @detail)`,
      run,
    );
    // The last run that ended is kept, however many entries were skipped while it ran.
    this.store.write(
      `DELETE FROM schedule_runs WHERE schedule = @schedule AND status NOT IN ('waiting', 'running') AND id <=
         (SELECT id FROM schedule_runs WHERE schedule = @schedule ORDER BY id DESC LIMIT 1 OFFSET ${MAX_HISTORY_ENTRIES})
         AND id IS NOT (SELECT max(id) FROM schedule_runs WHERE schedule = @schedule AND ended_at IS NOT NULL)`,
      { schedule: run.schedule },
    );
    return run;
  }

  endRun(schedule: string, work: number, status: ScheduleRun['status'], text: string): void {
    this.store.write(
      'UPDATE schedule_runs SET status = ?, ended_at = ?, detail = ? WHERE schedule = ? AND work = ?',
      status,
      Date.now(),
      truncateWithNote(text, PREVIEW_LENGTH.text),
      schedule,
      work,
    );
  }

  reopenRun(schedule: string, work: number): void {
    this.store.write(
      `UPDATE schedule_runs SET status = 'running', ended_at = NULL, detail = NULL,
         outbox_id = NULL, delivery_state = NULL, delivery_error = NULL WHERE schedule = ? AND work = ?`,
      schedule,
      work,
    );
  }

  /** Links a run to an outbox message. A later message of the same run does not hide a failed one. */
  trackDelivery(schedule: string, run: ScheduleRunKey, outboxId: number): void {
    this.store.write(
      `UPDATE schedule_runs
         SET (outbox_id, delivery_state, delivery_error) = (SELECT id, state, error FROM outbox WHERE id = @outboxId)
         WHERE schedule = @schedule AND (id = @id OR work = @work) AND delivery_state IS NOT 'failed'`,
      { id: null, work: null, ...run, schedule, outboxId },
    );
  }

  /** Returns the newest entry, preferring one that is not a skip: a skip would hide the run that caused it. */
  getLast(schedule: string): ScheduleRun | undefined {
    return (
      this.findAll("schedule = ? AND status != 'skipped' ORDER BY id DESC LIMIT 1", schedule)[0] ??
      this.findAll('schedule = ? ORDER BY id DESC LIMIT 1', schedule)[0]
    );
  }

  /** Returns the entries for `dueAt`, excluding manual runs. */
  listDueAt(schedule: string, dueAt: number): ScheduleRun[] {
    return this.findAll("schedule = ? AND due_at = ? AND cause != 'manual'", schedule, dueAt);
  }

  /** Deletes misses with `due_at > now`, which were recorded while the clock was ahead. */
  deleteFutureMisses(schedule: string, now: number): void {
    this.store.write(
      "DELETE FROM schedule_runs WHERE schedule = ? AND status = 'missed' AND due_at > ?",
      schedule,
      now,
    );
  }

  /** Returns the entries with an id below `before`, newest first. */
  listRuns(schedule: string, before: number): ScheduleRun[] {
    return this.findAll('schedule = ? AND id < ? ORDER BY id DESC', schedule, before);
  }

  findAll(clause: string, ...values: unknown[]): ScheduleRun[] {
    return this.store.prepare<ScheduleRun>(`SELECT * FROM schedule_runs WHERE ${clause}`).all(...values);
  }

  deleteRuns(schedule: string): void {
    this.store.write('DELETE FROM schedule_runs WHERE schedule = ?', schedule);
  }
}
