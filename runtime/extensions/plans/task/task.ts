import { PREVIEW_LENGTH } from '../../../../machines/events.ts';
import {
  type TaskConflict,
  type TaskRetryState,
  INITIAL_RETRY_STATE,
  TASK_LIMITS,
  type TaskContext,
  type TaskEvent,
  taskMachine,
  type TaskPort,
} from '../../../../machines/task.ts';
import type { Outcome, Stop } from '../../../../machines/types.ts';
import type { CommandAccess } from '../../../os/processes/access.ts';
import { Refusal } from '../../../lib/refusal.ts';
import type { OperationContext } from '../../../operations/context.ts';
import { truncate, toHeadline } from '../../../lib/text.ts';
import { Work } from '../../../tree/work.ts';
import { sleepUntil } from '../../../lib/async.ts';
import { getBackoffMs } from '../../../lib/backoff.ts';
import type { Task } from '../input/plan.ts';
import type { TaskProgress, TaskRecord } from '../record.ts';
import { resolveTaskAccess } from './access.ts';
import { mergeTask } from './merge.ts';
import { PacketFiles } from './packet.ts';
import { TaskWorktrees } from './worktrees.ts';
import { TaskReviews } from './reviews.ts';
import { TaskSegments } from './segments.ts';
import { getAgentConfig } from './spawn.ts';
import type { TaskEffectResult, TaskItem } from './types.ts';
import { TaskWorkers } from './workers.ts';

declare module '../../../tree/work.ts' {
  interface WorkTypes {
    plan_task: TaskWork;
  }
}

/** One task of a plan, from its first lane to its merge. */
export class TaskWork
  extends Work<TaskRecord['spec'], TaskProgress, TaskEvent, OperationContext>
  implements TaskPort, TaskItem
{
  declare readonly parent: TaskItem['parent'];
  readonly task: Task;
  readonly segments: TaskSegments = new TaskSegments(this);
  readonly worktrees: TaskWorktrees = new TaskWorktrees(this);
  readonly packet: PacketFiles = new PacketFiles(this);
  readonly workers: TaskWorkers = new TaskWorkers(this);
  readonly reviews: TaskReviews = new TaskReviews(this);
  #access: CommandAccess | undefined;

  constructor(runtime: OperationContext, record: TaskRecord, plan: TaskItem['parent']) {
    super(runtime, record, plan);
    this.task = plan.findTask(record.spec.taskId) as Task;
    plan.startedTasks.set(this.task.id, record);
  }

  static create(plan: TaskItem['parent'], { id, title, segments, budgetUsd }: Task): TaskWork {
    const repos = segments.length > 0 ? segments.map(({ repo }) => repo) : [null];
    const record = plan.runtime.tree.createRecord<TaskRecord['spec'], TaskProgress>(plan, {
      kind: 'task',
      variant: 'plan_task',
      name: `${id}: ${toHeadline(title)}`,
      spec: { taskId: id },
      progress: {
        course: INITIAL_RETRY_STATE,
        lane: null,
        segments: repos.map((repo) => ({ repo, worked: false })),
        reviews: [],
        expansions: [],
        merges: {},
        workers: 0,
        verifications: 0,
        best: 0,
        worktrees: [],
      },
      budget: { usd: budgetUsd ?? plan.settings.config.limits.budget_usd, explicit: budgetUsd !== null },
      attribution: { batchId: plan.batchId, taskId: id, repoId: repos[0] ?? undefined },
    });
    const work = new TaskWork(plan.runtime, record, plan).spawn();
    work.log('task_started', { title: truncate(title, PREVIEW_LENGTH.tool), resumed: false });
    return work;
  }

  protected get machine() {
    return taskMachine;
  }

  protected override getInitialContext(): TaskRetryState {
    return this.record.progress.course;
  }

  override syncRecord(): TaskRecord {
    const { work: _work, stop: _stop, outcome: _outcome, ...course } = this.snapshot.context as TaskContext;
    this.record.progress.course = course;
    return super.syncRecord();
  }

  /** True if the task's agents run on a node, in the node's workspace. */
  get isRemote(): boolean {
    return !this.isCommand && (this.task.mode ?? getAgentConfig(this)?.mode) === 'remote';
  }

  /** The sandbox and environment of the task's commands. */
  get access(): CommandAccess {
    return (this.#access ??= resolveTaskAccess(this));
  }

  /** The work item that logs reviews and decisions: the live worker if there is one, else the task. */
  get logTarget(): Work {
    const worker = this.runtime.tree.get(this.record.progress.worker?.id ?? 0);
    return worker?.isLive ? worker : this;
  }

  // Lanes

  /** A task that waits for a person releases its lane but keeps its file scope, to prevent conflicts. */
  get holdsScope(): boolean {
    return (
      this.hasLane() || this.awaitsDecision() || (this.snapshot.context as TaskContext).conflict !== null
    );
  }

  get isWaitingForLane(): boolean {
    return !this.hasLane() && this.parkedOn === 'queue_full';
  }

  assignLane(lane: number): void {
    this.record.progress.lane = lane;
    this.record.attribution = { ...this.record.attribution, laneNumber: lane };
    if (this.phase === 'queued') this.start();
    else this.send({ type: 'WOKE' });
  }

  override start(): void {
    this.startTimeout(this.task.timeoutSeconds ?? undefined);
    super.start();
  }

  override recover(): void {
    if (this.phase !== 'queued') return;
    this.log('task_started', { title: truncate(this.task.title, PREVIEW_LENGTH.tool), resumed: true });
    this.worktrees.invalidate();
    this.start();
  }

  /** Reopens a failed or killed task as a new attempt that keeps its work so far. */
  retry(): void {
    Object.assign(this.record.progress, { course: INITIAL_RETRY_STATE, worker: undefined });
    this.reopen();
    this.recover();
  }

  // The machine's port

  get isCommand(): boolean {
    return this.task.work.kind === 'shell';
  }

  get hasWorktree(): boolean {
    return this.task.segments.length > 0;
  }

  isPaused(): boolean {
    return this.parent.record.progress.paused ?? false;
  }

  isSupervised(): boolean {
    return this.parent.supervisor.hasLock;
  }

  hasLane(): boolean {
    return this.record.progress.lane !== null;
  }

  hasWorker(): boolean {
    return (this.record.progress.worker?.state ?? 'heard') !== 'heard';
  }

  isPrepared(): boolean {
    return (
      this.segments.areDone ||
      (this.worktrees.isOpen(this.segments.current.repo) && this.packet.isStatusWritten)
    );
  }

  hasWorkLeft(): boolean {
    return !this.segments.current.worked;
  }

  hasReviewDue(): boolean {
    return !this.segments.areDone;
  }

  awaitsDecision(): boolean {
    return this.segments.requested.length > 0 && this.segments.areDone;
  }

  hasUnansweredQuestion(): boolean {
    return this.record.progress.unanswered !== undefined;
  }

  getLastFinding(): string {
    const { finding, lastFailure } = this.record.progress;
    return [finding, lastFailure].filter(Boolean).join('\n');
  }

  getRestartDelayMs(restartCount: number): number {
    return getBackoffMs(restartCount, { baseMs: 1000, maxMs: Infinity });
  }

  prepare(): void {
    this.#runEffect(async (signal) => {
      await this.worktrees.open(this.segments.current.repo, signal);
      await this.packet.writeStatus(signal);
      return { type: 'PREPARED' };
    });
  }

  resetWorktree(): void {
    this.#runEffect((signal) => this.workers.resetWorktree(signal));
  }

  runWorker(): void {
    this.#runEffect((signal) => this.workers.run(signal));
  }

  review(): void {
    this.#runEffect((signal) => this.reviews.runPendingReview(signal));
  }

  merge(): void {
    this.#runEffect((signal) => mergeTask(this, signal));
  }

  sleepUntil(time: number): void {
    this.runEffect((signal) => sleepUntil(time, signal).then(() => ({ type: 'WOKE' }) as const));
  }

  requestLane(): void {
    this.#notifyPlan();
  }

  releaseLane(): void {
    this.record.progress.lane = null;
    this.#notifyPlan();
  }

  reportRestart({ exitClass, text }: Outcome, restart: number, delayMs: number): void {
    this.parent.supervisor.record({
      action: 'restart',
      taskId: this.task.id,
      context: `${exitClass}: ${text}`,
      detail: `A new agent starts in ${Math.round(delayMs / 1000)} s. This is restart ${restart} of ${TASK_LIMITS.restarts}.`,
    });
  }

  reportConflict({ reason }: TaskConflict): void {
    this.parent.supervisor.escalate(
      this,
      `${this.task.id} is parked. ${reason}`,
      'Resolve that, then retry the task.',
    );
  }

  /** Runs an effect. A `conflict` refusal parks the task instead of failing it. */
  #runEffect(run: (signal: AbortSignal) => Promise<TaskEffectResult>): void {
    this.runEffect(
      (signal) =>
        this.blockDuringDrain(signal) ??
        run(signal).catch((error: unknown): TaskEffectResult => {
          if (!(error instanceof Refusal && error.kind === 'conflict')) throw error;
          return { type: 'CONFLICT', conflict: { reason: error.message, files: [] } };
        }),
    );
  }

  /** Deferred until after the current transition, so that the plan sees the task's new state. */
  #notifyPlan(): void {
    queueMicrotask(
      () => this.parent.isLive && !this.runtime.isClosing && this.parent.send({ type: 'LANE_FREED' }),
    );
  }

  // Ending

  /** Always cancels the task's children, even if `stop.cascade` is false. */
  override abort(stop: Stop): void {
    super.abort(stop);
    if (!stop.cascade)
      for (const child of this.children) child.send({ type: 'CANCEL', stop: { ...stop, cascade: true } });
  }

  override isSettled(stop: Stop): boolean {
    return super.isSettled({ ...stop, cascade: true });
  }

  protected override onChildChanged(child: Work): void {
    if (child.id === this.record.progress.worker?.id && child.step !== 'acting') this.packet.readStatus();
  }

  protected override onChildEnded(child: Work, outcome: Outcome): void {
    this.reviews.onChildEnded(child, outcome);
    this.workers.onChildEnded(child);
  }

  protected override onEnded({ state, exitClass, text }: Outcome): void {
    this.record.progress.lane = null;
    for (const child of this.children) child.cancel(`${this.task.id} has ended.`);
    if (state === 'succeeded')
      return this.log('task_complete', { summary: truncate(text, PREVIEW_LENGTH.text) });
    this.log('task_failed', { exitClass, reason: truncate(text, PREVIEW_LENGTH.text) });
    if (state !== 'failed' || this.parent.isStopRequested) return;
    const problem = `${this.task.id} failed (${exitClass}). ${truncate(text, PREVIEW_LENGTH.text)}`;
    this.parent.supervisor.escalate(this, problem, 'Its dependents wait until it is retried or skipped.');
  }
}
