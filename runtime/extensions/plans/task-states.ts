import { z } from 'zod';
import type { OperationContext } from '../../operations/context.ts';
import { sortTopologically } from './input/graph.ts';
import type { Task } from './input/plan.ts';
import type { PlanRecord, TaskRecord } from './record.ts';

/** `pending` and `blocked` tasks have no actor. A blocked task depends on a failed or killed one. */
export const TaskState = z.enum([
  'pending',
  'blocked',
  'running',
  'parked',
  'succeeded',
  'failed',
  'cancelled',
  'skipped',
]);
export type TaskState = z.infer<typeof TaskState>;

/** True if dependents need not wait for a task in `state`. */
export const isSettled = (state: TaskState | undefined): boolean =>
  state === 'succeeded' || state === 'skipped';
export const blocksDependents = (state: TaskState | undefined): boolean =>
  state === 'failed' || state === 'cancelled' || state === 'blocked';

/** The records of the tasks that have started, by task id. */
export function getStartedTasks(
  { tree, records }: OperationContext,
  { id }: PlanRecord,
): Map<string, TaskRecord> {
  const inTree = tree.get(id);
  if (inTree?.is('plan')) return inTree.startedTasks;
  const stored = [...records.selectWhere("parent = ? AND kind = 'task'", id)] as TaskRecord[];
  return new Map(stored.map((record) => [record.spec.taskId, record]));
}

const sortedTasksCache = new WeakMap<readonly Task[], readonly Task[]>();

/** Sorts `tasks` topologically. Cached, because every view of a plan needs it. */
export function sortTasks(tasks: readonly Task[]): readonly Task[] {
  return sortedTasksCache.getOrInsertComputed(tasks, () => {
    const byId = new Map(tasks.map((task) => [task.id, task]));
    const { order } = sortTopologically(
      new Map(tasks.map(({ id, done, dependsOn }) => [id, done ? [] : dependsOn])),
    );
    return order.flatMap((id) => byId.get(id) ?? []);
  });
}

export function computeTaskStates(
  tasks: readonly Task[],
  { progress }: PlanRecord,
  started: ReadonlyMap<string, TaskRecord>,
): Map<string, TaskState> {
  const skipped = new Set(progress.skipped);
  const states = new Map<string, TaskState>();
  /** Includes skipped tasks, because a failed dependency of a skipped task still blocks its dependents. */
  const blockedIds = new Set<string>();
  const getState = ({ id, done }: Task): TaskState => {
    const record = started.get(id);
    if (done || record?.outcome?.state === 'succeeded') return 'succeeded';
    if (skipped.has(id)) return 'skipped';
    if (record) return record.outcome?.state ?? (record.state === 'parked' ? 'parked' : 'running');
    return blockedIds.has(id) ? 'blocked' : 'pending';
  };
  for (const task of sortTasks(tasks)) {
    const isBlocked = task.dependsOn.some(
      (dependency) => blocksDependents(states.get(dependency)) || blockedIds.has(dependency),
    );
    if (isBlocked && !task.done) blockedIds.add(task.id);
    states.set(task.id, getState(task));
  }
  return states;
}

export function countStates(states: ReadonlyMap<string, TaskState>): Record<TaskState, number> {
  const counts = Object.fromEntries(TaskState.options.map((state) => [state, 0])) as Record<
    TaskState,
    number
  >;
  for (const state of states.values()) counts[state]++;
  return counts;
}

/** Such as "3 succeeded, 1 failed". */
export const describeStates = (states: ReadonlyMap<string, TaskState>): string =>
  Object.entries(countStates(states))
    .flatMap(([state, count]) => (count > 0 ? `${count} ${state}` : []))
    .join(', ');
