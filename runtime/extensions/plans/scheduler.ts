import type { Task } from './input/plan.ts';
import { sortTasks, type TaskState } from './task-states.ts';

interface ScheduleEntry {
  task: Task;
  /** The ids of its unfinished dependencies. */
  unmet: Set<string>;
  /** The length of its longest chain of dependents. */
  height: number;
  /** A skipped task never runs, but its dependents still wait for its dependencies. */
  isSkipped: boolean;
}

/** Schedules unstarted tasks. Among ready tasks, the one with the longest chain of dependents is first. */
export class TaskScheduler {
  readonly #dependents = new Map<string, ScheduleEntry[]>();
  readonly #ready: ScheduleEntry[] = [];

  constructor(tasks: readonly Task[], states: ReadonlyMap<string, TaskState>) {
    const entries = new Map<string, ScheduleEntry>();
    for (const task of tasks) {
      const state = states.get(task.id);
      if (state !== 'pending' && state !== 'blocked' && state !== 'skipped') continue;
      const unmet = new Set(task.dependsOn.filter((id) => states.get(id) !== 'succeeded'));
      const entry = { task, unmet, height: 0, isSkipped: state === 'skipped' };
      entries.set(task.id, entry);
      for (const id of unmet) this.#dependents.getOrInsert(id, []).push(entry);
    }
    for (const { id } of sortTasks(tasks).toReversed()) {
      const entry = entries.get(id);
      if (!entry) continue;
      for (const { height } of this.#dependents.get(id) ?? [])
        entry.height = Math.max(entry.height, height + 1);
    }
    for (const entry of [...entries.values()].filter(({ unmet }) => unmet.size === 0)) this.#enqueue(entry);
  }

  get hasReady(): boolean {
    return this.#ready.length > 0;
  }

  /** Removes and returns the first ready task that satisfies `predicate`. */
  take(predicate: (task: Task) => boolean): Task | undefined {
    const index = this.#ready.findIndex(({ task }) => predicate(task));
    return index < 0 ? undefined : this.#ready.splice(index, 1)[0]?.task;
  }

  settle(id: string): void {
    for (const entry of this.#dependents.get(id) ?? [])
      if (entry.unmet.delete(id) && entry.unmet.size === 0) this.#enqueue(entry);
  }

  #enqueue(entry: ScheduleEntry): void {
    if (entry.isSkipped) return this.settle(entry.task.id);
    this.#ready.splice(this.#ready.findLastIndex(({ height }) => height >= entry.height) + 1, 0, entry);
  }
}
