import { OPERATOR } from '../../tree/caller.ts';
import { startAgent, startToolJob } from '../../operations/commands/jobs.ts';
import { startWorkflow } from '../../operations/commands/workflows.ts';
import { getErrorMessage } from '../../lib/refusal.ts';
import type { OperationContext } from '../../operations/context.ts';
import { HOUR_MS } from '../../lib/time.ts';
import type { Work } from '../../tree/work.ts';
import { computeVersion } from '../../lib/versions.ts';
import type { Channels } from '../channels/channels.ts';
import { type Calendar, listDueTimes } from './calendar.ts';
import type { ScheduleDefinition } from './definition.ts';
import type { ScheduleHistory, ScheduleRun, ScheduleRunKey } from './history.ts';

/** A due time that is detected later than this, such as after a system suspend, counts as missed. */
const MISFIRE_THRESHOLD_MS = 60_000;
/** Bounds the time that counting adds to startup. */
const MAX_COUNTED_MISSES = 100;
/** After the clock is set back by less than this, the due time that last ran does not run again. */
const REPEAT_SUPPRESSION_MS = 3 * HOUR_MS;

export const JOB_LABEL_PREFIX = 'schedule:';

export interface ScheduleState {
  definition: ScheduleDefinition;
  calendar: Calendar;
  /** The first unprocessed due time. Null if the schedule is paused or has no more due times. */
  nextAt: number | null;
  paused: boolean;
  /** The last work id at creation. Runs up to this id belong to a deleted schedule of the same name. */
  addedAfter: number;
}

/** One schedule and its active runs. */
export class Schedule {
  /** A run stays in this set until all of its descendants have ended too. */
  readonly running = new Set<Work>();
  /** The run that starts when `running` becomes empty. */
  queuedRun: ScheduleRun | undefined;

  constructor(
    private readonly runtime: OperationContext,
    private readonly channels: Channels,
    private readonly history: ScheduleHistory,
    public state: ScheduleState,
    private readonly onIdle: () => void,
  ) {}

  get name(): string {
    return this.state.definition.name;
  }

  get version(): string {
    return computeVersion(this.state.definition);
  }

  update(changes: Partial<ScheduleState>): void {
    const { definition, paused, nextAt, addedAfter } = (this.state = { ...this.state, ...changes });
    this.runtime.store.write(
      'INSERT OR REPLACE INTO schedules VALUES (?, ?, ?, ?, ?)',
      this.name,
      JSON.stringify(definition),
      Number(paused),
      nextAt,
      addedAfter,
    );
  }

  /**
   * Processes all due times up to `now`. It is synchronous, so the job, its history entry and
   * `nextAt` are in one commit, and a crash can neither lose a run nor repeat it.
   */
  advance(now: number, activeSince: number): void {
    if (this.queuedRun && this.running.size === 0) {
      this.#startRun(this.queuedRun);
      this.queuedRun = undefined;
    }

    const { calendar, nextAt, definition } = this.state;
    const due = listDueTimes(calendar, nextAt, MAX_COUNTED_MISSES, now);
    const [first, last] = [due[0], due.at(-1)];
    if (first === undefined || last === undefined) return;
    this.update({ nextAt: calendar(now) });

    const isOnTime = last >= Math.max(activeSince, now - MISFIRE_THRESHOLD_MS);
    const times = due.length - Number(isOnTime);
    if (times > 0) {
      const count = due.length === MAX_COUNTED_MISSES ? `At least ${times}` : times;
      const detail = `${count} due ${times === 1 ? 'time' : 'times'} passed while Troupe was down or paused, or the clock jumped.`;
      this.#recordMiss(first, times, detail);
    }
    if (isOnTime) this.triggerRun(last, 'due');
    else if (definition.on_missed === 'run_once') this.triggerRun(last, 'catch_up');
  }

  /** Recomputes the next due time after the clock was set back to `now`. */
  handleClockRollback(now: number): void {
    const { calendar, nextAt, paused, definition } = this.state;
    const first = paused ? null : calendar(now);
    if (first === null || first >= (nextAt ?? Infinity)) return;
    this.history.deleteFutureMisses(this.name, now);
    const hasRun = this.history.listDueAt(this.name, first).some(({ status }) => status !== 'missed');
    const isRepeat = hasRun && (definition.at !== undefined || first - now < REPEAT_SUPPRESSION_MS);
    this.update({ nextAt: isRepeat ? calendar(first) : first });
  }

  /** Due times that passed during the pause are dropped, but a one-time schedule records a miss. */
  resume(now: number): void {
    const { calendar, definition } = this.state;
    const at = Date.parse(definition.at ?? '');
    if (at <= now && this.history.listDueAt(this.name, at).length === 0)
      this.#recordMiss(at, 1, 'Its one due time passed while the schedule was paused.');
    this.update({ paused: false, nextAt: calendar(now) });
  }

  /** Starts a run, or applies `on_overlap` if one is active. */
  triggerRun(dueAt: number, cause: ScheduleRun['cause']): ScheduleRun {
    const run = this.history.createRun(this.name, dueAt, cause);
    const policy = this.state.definition.on_overlap;
    const [activeRun] = this.running;
    if (!activeRun || policy === 'allow') return this.#startRun(run);

    const detail = `The earlier run, w${activeRun.id}, had not ended.`;
    if (policy === 'skip' || this.queuedRun)
      return this.history.saveRun({ ...run, status: 'skipped', detail });
    this.queuedRun = this.history.saveRun({ ...run, detail });
    if (policy === 'replace')
      for (const work of this.running) work.cancel('The next run of its schedule replaced it.');
    return this.queuedRun;
  }

  skipQueuedRun(detail: string): void {
    if (this.queuedRun) this.history.saveRun({ ...this.queuedRun, status: 'skipped', detail });
    this.queuedRun = undefined;
  }

  trackRun(work: Work): void {
    if (this.running.has(work)) return;
    this.running.add(work);
    void work.waitForSubtreeEnd().then(() => {
      this.running.delete(work);
      if (this.queuedRun) this.onIdle();
    });
  }

  /** Sends text to the schedule's channel, if it has one, and records the delivery on the run. */
  deliverResult(run: ScheduleRunKey, heading: string, text: string): void {
    const { deliver } = this.state.definition;
    if (!deliver) return;
    const outboxId = this.channels.enqueueMessage(deliver, 'schedule', `${heading}:\n${text}`);
    this.history.trackDelivery(this.name, run, outboxId);
  }

  #recordMiss(firstDueAt: number, times: number, detail: string): void {
    this.history.saveRun({
      ...this.history.createRun(this.name, firstDueAt, 'due'),
      status: 'missed',
      times,
      detail,
    });
  }

  #startRun(run: ScheduleRun): ScheduleRun {
    try {
      const work = this.#startJob();
      this.trackRun(work);
      const { outcome, startedAt, endedAt } = work.record;
      const result = { status: outcome?.state ?? 'running', detail: outcome?.text ?? null } as const;
      return this.history.saveRun({
        ...run,
        ...result,
        work: work.id,
        started_at: startedAt,
        ended_at: endedAt,
      });
    } catch (error) {
      const failedRun = this.history.saveRun({ ...run, status: 'failed', detail: getErrorMessage(error) });
      this.deliverResult({ id: run.id }, `${this.name} could not start`, getErrorMessage(error));
      return failedRun;
    }
  }

  #startJob(): Work {
    const {
      message: task,
      command,
      agent,
      workflow,
      input,
      budget_usd,
      timeout_seconds,
    } = this.state.definition;
    const job = { kind: 'schedule', label: JOB_LABEL_PREFIX + this.name } as const;
    if (workflow !== undefined)
      return startWorkflow(
        this.runtime,
        { workflow, input, budget_usd, timeout_seconds },
        { caller: OPERATOR, job },
      );
    return task === undefined
      ? startToolJob(
          this.runtime,
          OPERATOR,
          { tool: 'shell', args: { command }, timeoutSeconds: timeout_seconds },
          job,
        )
      : startAgent(this.runtime, { task, agent, budget_usd, timeout_seconds }, { caller: OPERATOR, job });
  }
}
