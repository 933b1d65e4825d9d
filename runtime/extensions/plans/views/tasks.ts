import { PREVIEW_LENGTH } from '../../../../machines/events.ts';
import { getCostUsd } from '../../../tree/budget/spend.ts';
import type { WorkRecord } from '../../../tree/record.ts';
import { findRecord } from '../../../operations/commands/address.ts';
import type { OperationContext } from '../../../operations/context.ts';
import { truncate } from '../../../lib/text.ts';
import type { OffsetRange } from '../../../operations/queries/conversations.ts';
import { type CursorPage, takePage } from '../../../operations/queries/page.ts';
import { toRow } from '../../../operations/queries/rows.ts';
import type { Task } from '../input/plan.ts';
import { PLAN_AND_TASKS, type PlanRecord, type SegmentProgress, type TaskRecord } from '../record.ts';
import { computeTaskStates, getStartedTasks, type TaskState } from '../task-states.ts';
import { getDefinition, getLastStoredSeq } from '../storage.ts';
import type { TaskView } from './schemas.ts';

export const formatSegmentId = (task: string, repo: string): string => `${task}::${repo}`;

/** Undefined unless the agent's task has more than one segment. */
export function getSegmentId(
  runtime: OperationContext,
  { attribution, parent }: WorkRecord,
): string | undefined {
  const { taskId, repoId } = attribution ?? {};
  if (!taskId || !repoId || !parent) return undefined;
  const task = findRecord(runtime, parent);
  const hasManySegments = task?.kind === 'task' && (task as TaskRecord).progress.segments.length > 1;
  return hasManySegments ? formatSegmentId(taskId, repoId) : undefined;
}

export function toChecklistView({
  progress: { checklist, workers, reviews },
}: TaskRecord): TaskView['progress'] {
  if (!checklist) return null;
  const { currentStep, checked, total } = checklist;
  return { current_step: currentStep, checked, total, iteration: workers, reviews: reviews.length };
}

function toSegmentViews(
  runtime: OperationContext,
  task: Task,
  record: TaskRecord | undefined,
): TaskView['segments'] {
  const work = record?.endedAt === null ? runtime.tree.get(record.id) : undefined;
  const active = work?.is('plan_task') && !work.segments.areDone ? work.segments.current.repo : null;
  const segments: SegmentProgress[] =
    record?.progress.segments ?? task.segments.map(({ repo }) => ({ repo, worked: false }));
  return segments.flatMap(({ repo, worked, reason = null }) => {
    if (repo === null) return [];
    const merged = task.done || Object.hasOwn(record?.progress.merges ?? {}, repo);
    const state = merged ? 'merged' : repo === active ? 'active' : worked ? 'worked' : 'pending';
    return { id: formatSegmentId(task.id, repo), repo_id: repo, state, reason };
  });
}

function toTaskView(
  runtime: OperationContext,
  task: Task,
  state: TaskState,
  record: TaskRecord | undefined,
): TaskView {
  const row = record && toRow(runtime, record);
  const { progress, outcome } = record ?? {};
  const worker = progress?.worker && runtime.tree.get(progress.worker.id);
  return {
    id: task.id,
    title: truncate(task.title, PREVIEW_LENGTH.tool),
    kind: task.work.kind,
    depends_on: task.dependsOn,
    state,
    parked_on: row?.parked_on ?? null,
    step: row?.step ?? null,
    done_before: task.done,
    work_id: row?.id ?? null,
    worker_id: progress?.worker ? `w${progress.worker.id}` : null,
    attempt: record?.attempt ?? 0,
    lane: progress?.lane ?? null,
    size: task.size,
    review_level: task.review,
    packet: task.packet?.folder ?? null,
    packet_home: task.packet?.home ?? null,
    segments: toSegmentViews(runtime, task, record),
    expansions: progress?.expansions ?? [],
    reviews: (progress?.reviews ?? []).map(({ repo, reviewer, ...review }) => ({
      ...review,
      repo_id: repo,
      work_id: `w${reviewer}`,
    })),
    progress: record ? toChecklistView(record) : null,
    merges: progress?.merges ?? {},
    worktrees: progress?.worktrees ?? [],
    conflict: (!outcome && progress?.course.conflict) || null,
    question: (worker?.is('agent') && worker.inbox.openEscalation?.record.spec.text) || null,
    exit_class: outcome?.exitClass ?? null,
    error: outcome && outcome.state !== 'succeeded' ? truncate(outcome.text, PREVIEW_LENGTH.text) : null,
    cost_usd: record ? getCostUsd(record.spend) : 0,
    started_at_unix_ms: record?.startedAt ?? null,
    elapsed_ms: row?.elapsed_ms ?? null,
  };
}

/** Creates a predicate for the tasks that may have changed after the event `since`. */
function createChangeFilter({ events }: OperationContext, plan: PlanRecord, since: number) {
  const loggedWorkIds = new Set<number>();
  let [hasFailure, hasDecision] = [false, false];
  for (const event of events.selectWhere(`seq > @since AND work IN (${PLAN_AND_TASKS})`, {
    plan: plan.id,
    since,
  })) {
    loggedWorkIds.add(event.work);
    hasFailure ||= event.type === 'task_failed';
    hasDecision ||= event.type === 'supervisor_action' && event.payload.classification === 'control';
  }
  return (state: TaskState, record: TaskRecord | undefined): boolean => {
    if (record && (record.endedAt === null || loggedWorkIds.has(record.id))) return true;
    // Blocking, unblocking and skipping a task add no event to its own log.
    return hasDecision ? state !== 'succeeded' : hasFailure && state === 'blocked';
  };
}

/** Lists tasks in definition order. Pass the returned `seq` as `since` to get later changes. */
export function listPlanTasks(
  runtime: OperationContext,
  plan: PlanRecord,
  { offset, limit, state, since }: OffsetRange & { state?: TaskState | undefined; since: number },
): CursorPage<TaskView> & { total: number; seq: number } {
  const { tasks: all } = getDefinition(runtime, plan);
  const started = getStartedTasks(runtime, plan);
  const states = computeTaskStates(all, plan, started);
  const getState = ({ id }: Task) => states.get(id) ?? 'pending';
  const hasChanged = since === 0 ? () => true : createChangeFilter(runtime, plan, since);
  const tasks = all.filter(
    (task) =>
      (state === undefined || getState(task) === state) && hasChanged(getState(task), started.get(task.id)),
  );
  const toView = (task: Task) => toTaskView(runtime, task, getState(task), started.get(task.id));
  const page = takePage(tasks.slice(offset), limit, toView, () => ++offset);
  return { ...page, total: tasks.length, seq: getLastStoredSeq(runtime) };
}
