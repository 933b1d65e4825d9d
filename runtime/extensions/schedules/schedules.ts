import type { Outcome } from '../../../machines/types.ts';
import { resolveProfile } from '../../work/agent/profile.ts';
import { producesJobReply } from '../channels/address.ts';
import type { Channels } from '../channels/channels.ts';
import { assertAccepting } from '../../operations/commands/accept.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../../operations/context.ts';
import type { ServiceHooks } from '../../operations/extension.ts';
import { toHeadline } from '../../lib/text.ts';
import { validateCall } from '../../work/tool.ts';
import { getDefinition } from '../../work/workflow/definition.ts';
import { parseWithSchema } from '../../work/workflow/schemas.ts';
import type { Work } from '../../tree/work.ts';
import { initializeCalendar, createCalendar, resolveTimeZone } from './calendar.ts';
import type { ScheduleDefinition, ScheduleTiming } from './definition.ts';
import { ScheduleHistory, type ScheduleRun } from './history.ts';
import { JOB_LABEL_PREFIX, type ScheduleState, Schedule } from './schedule.ts';

const MAX_SCHEDULES = 1000;
/** Timers are monotonic, so they miss changes to the wall clock and time spent in system suspend. */
const MAX_TICK_INTERVAL_MS = 10_000;
const STORE_ERROR_RETRY_MS = 1000;

interface ScheduleRow {
  definition: string;
  paused: number;
  next_at: number | null;
  added_after: number;
}

const getTimingKey = ({ cron, timezone, every_seconds, at }: ScheduleTiming) =>
  [cron, timezone, every_seconds, at && Date.parse(at)].join();

/** All schedules, driven by one timer. */
export class Schedules implements ServiceHooks {
  readonly all = new Map<string, Schedule>();
  readonly history: ScheduleHistory;
  /** Null during a global pause, when only manual runs start. Due times before it count as missed. */
  #activeSince: number | null = null;
  /** The first tick assumes that the clock was set back while the daemon was down. */
  #lastTickAt = Infinity;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    readonly runtime: OperationContext,
    private readonly channels: Channels,
  ) {
    this.history = new ScheduleHistory(runtime.store);
  }

  /** Loads the schedules before recovery, so that they record the runs that it ends. */
  async load(): Promise<void> {
    for (const row of this.runtime.store.prepare<ScheduleRow>('SELECT * FROM schedules').all()) {
      const { next_at: nextAt, added_after: addedAfter } = row;
      const definition = JSON.parse(row.definition) as ScheduleDefinition;
      const calendar = await createCalendar(definition, nextAt ?? Date.now());
      const schedule = this.#add({ definition, calendar, nextAt, paused: row.paused === 1, addedAfter });
      [schedule.queuedRun] = this.history.findAll("schedule = ? AND status = 'waiting'", schedule.name);
    }
  }

  resume(): void {
    const { tree, pause } = this.runtime;
    if (this.all.size > 0) for (const work of tree.listAll()) this.#findSchedule(work)?.trackRun(work);
    const applyPause = () => this.#setActive(!pause.isPaused);
    pause.listeners.add(applyPause);
    applyPause();
  }

  stop(): void {
    this.#setActive(false);
  }

  getSchedule(name: string): Schedule {
    const schedule = this.all.get(name);
    if (schedule) return schedule;
    throw new Refusal('unknown', `There is no schedule "${toHeadline(name)}".`);
  }

  async create(input: ScheduleDefinition): Promise<Schedule> {
    const definition = this.#validate(input);
    const timing = await initializeCalendar(definition);
    if (this.all.has(definition.name))
      throw new Refusal('conflict', `A schedule named "${definition.name}" already exists.`);
    if (this.all.size >= MAX_SCHEDULES)
      throw new Refusal('limit', `There can be at most ${MAX_SCHEDULES} schedules. Delete one first.`);
    const addedAfter = this.runtime.tree.ids.last;
    return this.#update(this.#add({ definition, paused: false, addedAfter, ...timing }), {});
  }

  /** `nextAt` is recomputed only if the timing changes. */
  async replace(name: string, input: ScheduleDefinition): Promise<Schedule> {
    const before = this.getSchedule(name).state.definition;
    if (input.name !== name)
      throw new Refusal('invalid', `name must be "${name}": a schedule cannot be renamed.`);
    const definition = this.#validate(input);
    const timing =
      getTimingKey(definition) === getTimingKey(before) ? {} : await initializeCalendar(definition);
    const schedule = this.getSchedule(name);
    return this.#update(schedule, { definition, ...timing, ...(schedule.state.paused && { nextAt: null }) });
  }

  setPaused(name: string, paused: boolean): Schedule {
    const schedule = this.getSchedule(name);
    if (schedule.state.paused === paused) return schedule;
    if (paused) {
      schedule.skipQueuedRun('The schedule was paused.');
      return this.#update(schedule, { paused, nextAt: null });
    }
    assertAccepting(this.runtime);
    schedule.resume(Date.now());
    this.#tick();
    return schedule;
  }

  runNow(name: string): ScheduleRun {
    const schedule = this.getSchedule(name);
    assertAccepting(this.runtime);
    return schedule.triggerRun(Date.now(), 'manual');
  }

  /** Active runs continue, but their results are neither recorded nor delivered. */
  delete(name: string): void {
    assertAccepting(this.runtime);
    this.all.delete(this.getSchedule(name).name);
    this.runtime.store.write('DELETE FROM schedules WHERE name = ?', name);
    this.history.deleteRuns(name);
  }

  /** Rejects an invalid agent, command, workflow or recipient now, so that it does not fail at the due time. */
  #validate(definition: ScheduleDefinition): ScheduleDefinition {
    const { runtime } = this;
    const { command, workflow, input, agent = runtime.settings.defaultAgent, deliver } = definition;
    assertAccepting(runtime);
    if (workflow !== undefined)
      parseWithSchema(getDefinition(runtime.workflows, workflow).input, input ?? undefined, 'input');
    else if (command === undefined) resolveProfile(runtime.settings, runtime.tools, { agent });
    else validateCall(runtime, 'shell', { command });
    if (deliver) this.channels.getChannel(deliver.channel).assertAllowed(deliver.recipient);
    return resolveTimeZone(definition);
  }

  #add(state: ScheduleState): Schedule {
    const schedule = new Schedule(this.runtime, this.channels, this.history, state, () => this.#tick());
    this.all.set(schedule.name, schedule);
    this.runtime.tree.changeListeners.add(this.#handleRetry);
    this.runtime.tree.endListeners.add(this.#handleWorkEnd);
    return schedule;
  }

  #update(schedule: Schedule, changes: Partial<ScheduleState>): Schedule {
    schedule.update(changes);
    this.#tick();
    return schedule;
  }

  #findSchedule({ record }: Work): Schedule | undefined {
    const schedule = record.job === 'schedule' && this.all.get(record.name.slice(JOB_LABEL_PREFIX.length));
    return schedule && record.id > schedule.state.addedAfter ? schedule : undefined;
  }

  /** Reopens the history entry of a failed run that was retried. */
  readonly #handleRetry = (work: Work): void => {
    const isRetry = work.record.attempt > 1 && work.isLive && work.phase === 'queued';
    const schedule = isRetry && this.#findSchedule(work);
    if (!schedule) return;
    schedule.trackRun(work);
    this.history.reopenRun(schedule.name, work.id);
  };

  readonly #handleWorkEnd = (work: Work, { state, text }: Outcome): void => {
    const schedule = this.#findSchedule(work.root);
    if (!schedule || !producesJobReply(work)) return;
    this.history.endRun(schedule.name, work.root.id, state, text);
    const heading = state === 'succeeded' ? schedule.name : `${schedule.name} (${state})`;
    schedule.deliverResult({ work: work.root.id }, heading, text);
  };

  #setActive(isActive: boolean): void {
    this.#activeSince = isActive ? (this.#activeSince ?? Date.now()) : null;
    this.#tick();
  }

  #handleClockRollback(now: number): void {
    this.#activeSince &&= Math.min(this.#activeSince, now);
    for (const schedule of this.all.values()) schedule.handleClockRollback(now);
  }

  #tick(): void {
    clearTimeout(this.#timer);
    const now = Date.now();
    if (now < this.#lastTickAt) this.#handleClockRollback(now);
    this.#lastTickAt = now;
    if (this.#activeSince === null || this.all.size === 0 || this.runtime.drain.isDraining) return;
    let delayMs = STORE_ERROR_RETRY_MS;
    if (this.runtime.store.writeError === null) {
      delayMs = MAX_TICK_INTERVAL_MS;
      for (const schedule of this.all.values()) {
        schedule.advance(Date.now(), this.#activeSince);
        delayMs = Math.min(delayMs, (schedule.state.nextAt ?? Infinity) - Date.now());
      }
    }
    this.#timer = setTimeout(() => this.#tick(), Math.max(0, delayMs));
  }
}
