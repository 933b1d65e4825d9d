import type { OperationContext } from '../../../operations/context.ts';
import type { CursorPage } from '../../../operations/queries/page.ts';
import { type Row, toRow } from '../../../operations/queries/rows.ts';
import { takeRowPage } from '../../../operations/queries/tasks.ts';
import type { PlanRecord } from '../record.ts';
import { countStates, computeTaskStates, getStartedTasks } from '../task-states.ts';
import { getDefinition } from '../storage.ts';
import { listLanes } from './lanes.ts';
import type { PlanView } from './schemas.ts';

/** Newest first. */
export const listPlans = (runtime: OperationContext, before: number, limit: number): CursorPage<Row> =>
  takeRowPage(
    runtime,
    runtime.records.selectWhere('id IN (SELECT id FROM plans WHERE id < ?) ORDER BY id DESC', before),
    limit,
  );

export function toPlanView(runtime: OperationContext, plan: PlanRecord): PlanView {
  const { tasks, folder, repos, branches, verify, supervisor } = getDefinition(runtime, plan);
  const { source, artifacts, example } = plan.spec;
  const { holder, pid, since } = plan.progress.lock;
  const turn = runtime.turns.getActiveTurn(plan.id);
  return {
    ...toRow(runtime, plan),
    batch_id: plan.ref ?? '',
    source,
    artifacts,
    example,
    folder,
    repos: Object.entries(repos).map(([id, path]) => ({ id, path, branch: branches[id]?.name ?? '' })),
    packet_home: tasks.find(({ packet }) => packet?.home)?.packet?.home ?? null,
    verify,
    counts: countStates(computeTaskStates(tasks, plan, getStartedTasks(runtime, plan))),
    summary: plan.outcome?.text ?? null,
    lanes: listLanes(runtime, plan),
    supervisor: {
      agent: supervisor,
      work_id: turn ? `w${turn.id}` : null,
      lock: { state: plan.endedAt === null ? 'held' : 'released', holder, pid, since_unix_ms: since },
    },
  };
}
