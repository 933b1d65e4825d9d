import { assertAccepting, type IdempotencyKey } from '../../operations/commands/accept.ts';
import { OPERATOR } from '../../tree/caller.ts';
import { KeyedQueue } from '../../lib/keyed-queue.ts';
import type { OperationContext } from '../../operations/context.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { Work } from '../../tree/work.ts';
import { ArtifactWriter } from './artifacts/writer.ts';
import * as control from './control.ts';
import { launchPlan } from './launch.ts';
import { sendMail } from './mail.ts';
import { PlanWork } from './plan.ts';
import type { PlanRecord, TaskRecord } from './record.ts';
import type { PlanRequest } from './requests.ts';
import { getDefinition, locatePlan } from './storage.ts';
import { TaskWork } from './task/task.ts';

/** Launches plans, restores them after a restart, and runs control commands. */
export class PlanEngine {
  readonly artifacts: ArtifactWriter;
  readonly control = { ...control, sendMail };
  readonly #commandQueue = new KeyedQueue();

  constructor(private readonly runtime: OperationContext) {
    this.artifacts = new ArtifactWriter(runtime);
  }

  restorePlan(record: WorkRecord): PlanWork {
    return new PlanWork(this.runtime, record as PlanRecord, getDefinition(this.runtime, record));
  }

  restoreTask(record: WorkRecord, plan: Work | null): TaskWork {
    return new TaskWork(this.runtime, record as TaskRecord, plan as PlanWork);
  }

  /** Runs after recovery, which skips an ended plan even if its supervisor has an active turn. */
  resume(): void {
    for (const { id } of this.runtime.store.prepare<{ id: number }>('SELECT id FROM open_plans').all()) {
      const plan = this.runtime.tree.get(id);
      if (plan?.is('plan') && !plan.isLive) plan.supervisor.recover();
      this.artifacts.markDirty(id);
    }
  }

  launch(request: PlanRequest, idempotencyKey: IdempotencyKey | undefined): Promise<WorkRecord> {
    return launchPlan(this.runtime, request, idempotencyKey);
  }

  /** Calls `action` with the live or ended plan at `address`. */
  withPlan<Result>(address: string, action: (plan: PlanWork) => Result): Promise<Result> {
    const { runtime } = this;
    // A plan that just ended is in neither the tree nor the store until the next commit. A command can
    // reopen a plan and end it again, so each command waits for the previous one's commit.
    return this.#commandQueue.enqueue('decisions', async () => {
      await runtime.store.tryCommit();
      const record = locatePlan(runtime, OPERATOR, address);
      const inTree = runtime.tree.get(record.id);
      if (!inTree?.isLive) assertAccepting(runtime);
      return action(inTree?.is('plan') ? inTree : this.restorePlan(record));
    });
  }
}
