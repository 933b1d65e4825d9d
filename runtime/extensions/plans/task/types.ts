import type { LifecycleEvent } from '../../../../machines/lifecycle.ts';
import type { TaskEvent, TaskPort } from '../../../../machines/task.ts';
import type { OperationContext } from '../../../operations/context.ts';
import type { CommandAccess } from '../../../os/processes/access.ts';
import type { Work } from '../../../tree/work.ts';
import type { Task } from '../input/plan.ts';
import type { TaskProgress, TaskRecord } from '../record.ts';
import type { PlanSupervisor } from '../supervisor.ts';
import type { PlanItem } from '../types.ts';

export type TaskEffectResult = TaskEvent | LifecycleEvent;

/** The part of `TaskWork` that all its collaborators use. */
export interface TaskItem
  extends
    Work<TaskRecord['spec'], TaskProgress, TaskEvent, OperationContext>,
    Pick<TaskPort, 'isCommand' | 'hasWorktree' | 'isPaused' | 'hasWorker'> {
  readonly parent: PlanItem & { readonly supervisor: PlanSupervisor };
  readonly task: Task;
  readonly isRemote: boolean;
  readonly access: CommandAccess;
  readonly logTarget: Work;
}
