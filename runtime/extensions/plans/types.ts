import type { BatchEvent } from '../../../machines/batch.ts';
import type { Semaphore } from '../../lib/semaphore.ts';
import type { OperationContext } from '../../operations/context.ts';
import type { Work } from '../../tree/work.ts';
import type { Task } from './input/plan.ts';
import type { PlanDefinition, PlanProgress, PlanSpec, TaskRecord } from './record.ts';
import type { TaskState } from './task-states.ts';

/** The part of `PlanWork` that its supervisor and its tasks use. */
export interface PlanItem extends Work<PlanSpec, PlanProgress, BatchEvent, OperationContext> {
  readonly definition: PlanDefinition;
  readonly batchId: string;
  readonly mergeLock: Semaphore;
  readonly startedTasks: Map<string, TaskRecord>;
  readonly liveTasks: readonly { task: Task }[];
  findTask(id: string): Task | undefined;
  getTaskStates(): Map<string, TaskState>;
  ensureBranches(): Promise<void>;
}
