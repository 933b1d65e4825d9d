import { rmdir } from 'node:fs/promises';
import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import { createFailure, type Outcome, type Stop, createSuccess } from '../../../machines/types.ts';
import type { Settings } from '../../config/settings.ts';
import { setPaused } from '../../operations/commands/pause.ts';
import type { OperationContext } from '../../operations/context.ts';
import { truncateWithNote, toHeadline } from '../../lib/text.ts';
import { BatchWork } from '../../work/batch.ts';
import { Semaphore } from '../../lib/semaphore.ts';
import type { Work } from '../../tree/work.ts';
import { withExampleAgents } from './example/agents.ts';
import { createIdLookup, type Task } from './input/plan.ts';
import { tasksOverlap } from './input/scope.ts';
import { createPlanBranch, recoverPlanBranch } from './plan-branch.ts';
import type { PlanDefinition, PlanProgress, PlanRecord, PlanSpec, TaskRecord } from './record.ts';
import { TaskScheduler } from './scheduler.ts';
import {
  describeStates,
  isSettled,
  computeTaskStates,
  getStartedTasks,
  type TaskState,
} from './task-states.ts';
import { PlanSupervisor } from './supervisor.ts';
import { TaskWork } from './task/task.ts';
import type { PlanItem } from './types.ts';

declare module '../../tree/work.ts' {
  interface WorkTypes {
    plan: PlanWork;
  }
}

/** A batch whose members have dependencies. A task becomes an actor when it first gets a lane. */
export class PlanWork extends BatchWork<PlanSpec, PlanProgress, OperationContext> implements PlanItem {
  override readonly settings: Settings;
  readonly supervisor: PlanSupervisor = new PlanSupervisor(this);
  /** Serialises verify and merge, so that the merged tree is the verified one. */
  readonly mergeLock = new Semaphore(() => 1);
  /** By task id. */
  readonly startedTasks: Map<string, TaskRecord>;
  readonly findTask: (id: string) => Task | undefined;

  #schedule: TaskScheduler | undefined;
  #branchesReady: Promise<void> | undefined;

  constructor(
    runtime: OperationContext,
    record: PlanRecord,
    readonly definition: PlanDefinition,
  ) {
    super(runtime, record, null);
    this.settings = record.spec.example ? withExampleAgents(runtime.settings) : runtime.settings;
    this.startedTasks = getStartedTasks(runtime, record);
    this.findTask = createIdLookup(definition.tasks, ({ id }) => id);
  }

  get batchId(): string {
    return this.record.ref ?? '';
  }

  get liveTasks(): TaskWork[] {
    return [...this.children].filter((child): child is TaskWork => child.is('plan_task') && child.isLive);
  }

  getTaskStates(): Map<string, TaskState> {
    return computeTaskStates(this.definition.tasks, this.record, this.startedTasks);
  }

  /** Creates the plan branch in each repository, and removes stale lock files. Runs once. */
  ensureBranches(): Promise<void> {
    const createBranches = async () => {
      for (const branch of Object.values(this.definition.branches)) {
        await recoverPlanBranch(branch);
        await createPlanBranch(branch);
      }
    };
    return (this.#branchesReady ??= createBranches().catch((error: unknown) => {
      this.#branchesReady = undefined;
      throw error;
    }));
  }

  // Starting

  override spawn(): this {
    this.runtime.store.write('INSERT OR IGNORE INTO open_plans VALUES (?)', this.id);
    return super.spawn();
  }

  override start(): void {
    this.log('batch_started', { members: this.record.progress.total, lanes: this.record.spec.lanes });
    this.send({ type: 'START' });
  }

  override recover(): void {
    this.supervisor.recover();
    this.send({ type: this.record.progress.paused ? 'PAUSE' : 'START' });
    for (const task of this.liveTasks) task.recover();
  }

  /** Applies `change` to the set of tasks to run, and reschedules. Reopens an ended plan. */
  updateSchedule(change: () => void): void {
    if (!this.isLive) {
      this.record.progress.paused = false;
      this.reopen();
      this.log('batch_resumed', {});
    }
    change();
    this.#schedule = undefined;
    this.markDirty();
    this.send({ type: this.phase === 'queued' ? 'START' : 'LANE_FREED' });
  }

  /** Runs a failed or killed task again. Call it inside `updateSchedule`. */
  retryTask(record: TaskRecord): void {
    if (record.outcome) this.record.progress.ended[record.outcome.state]--;
    const inTree = this.runtime.tree.get(record.id);
    (inTree?.is('plan_task') ? inTree : new TaskWork(this.runtime, record, this).restore()).retry();
  }

  // The machine's port

  override dispatch(): void {
    if (this.runtime.drain.isDraining) return;
    for (;;) {
      const live = this.liveTasks;
      const occupiedLanes = new Set(live.map(({ record }) => record.progress.lane));
      let lane = 1;
      while (occupiedLanes.has(lane)) lane++;
      if (lane > this.record.spec.lanes) return;

      const scopeHolders = live.filter(({ holdsScope }) => holdsScope);
      // A dependency that still holds a lane was skipped and is stopping.
      const canStart = (task: Task) =>
        !scopeHolders.some(
          ({ task: holder }) => tasksOverlap(holder, task) || task.dependsOn.includes(holder.id),
        );
      const waiting = live.find((work) => work.isWaitingForLane && canStart(work.task));
      const unstarted = !waiting && this.#pending.take(canStart);
      const next = unstarted ? TaskWork.create(this, unstarted) : waiting;
      if (!next) return;
      next.assignLane(lane);
    }
  }

  override onPauseChanged(paused: boolean): void {
    if (paused !== (this.record.progress.paused ?? false))
      this.log(paused ? 'batch_paused' : 'batch_resumed', {});
    super.onPauseChanged(paused);
    // The supervisor is not paused, so that the operator can still message it.
    setPaused(
      this.liveTasks.flatMap((task) => task.getSubtree()),
      paused,
    );
    if (paused) return;
    setPaused(
      [...this.children].filter((child) => child.is('agent')),
      false,
    );
    for (const task of this.liveTasks) if (task.parkedOn === 'paused') task.send({ type: 'WOKE' });
  }

  override getOutcome(): Outcome | null {
    if (this.#hasLiveMembers || this.#pending.hasReady) return null;
    const states = this.getTaskStates();
    const summary = `${describeStates(states)}.`;
    for (const [id, { outcome }] of this.startedTasks)
      if (outcome && !isSettled(states.get(id)))
        return createFailure(outcome.exitClass, `${summary} ${id}: ${toHeadline(outcome.text, 300)}`);
    const notes = [...this.startedTasks].flatMap(
      ([id, { progress }]) => progress.notes?.map((note) => `${id}: ${note}`) ?? [],
    );
    return createSuccess(truncateWithNote([summary, ...notes].join('\n'), PREVIEW_LENGTH.text));
  }

  override isSettled({ cascade }: Stop): boolean {
    return cascade ? this.children.size === 0 : !this.#hasLiveMembers;
  }

  protected override onChildEnded(member: Work, { state }: Outcome): void {
    if (member.is('plan_task')) {
      this.record.progress.ended[state]++;
      if (state === 'succeeded') this.#schedule?.settle(member.task.id);
      this.markDirty();
    }
    this.send({ type: 'LANE_FREED' });
  }

  protected override onEnded(outcome: Outcome): void {
    super.onEnded(outcome);
    const { branches, folder } = this.definition;
    // Fails, as intended, if the directory still contains a worktree.
    if (Object.keys(branches).length > 0) rmdir(folder).catch(() => {});
  }

  get #hasLiveMembers(): boolean {
    return this.children.values().some(({ isLive }) => isLive);
  }

  get #pending(): TaskScheduler {
    return (this.#schedule ??= new TaskScheduler(this.definition.tasks, this.getTaskStates()));
  }
}
