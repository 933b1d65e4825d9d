import { getCostUsd } from '../../../tree/budget/spend.ts';
import { findRecord } from '../../../operations/commands/address.ts';
import type { OperationContext } from '../../../operations/context.ts';
import type { PlanRecord } from '../record.ts';
import type { TaskWork } from '../task/task.ts';
import { toPlanAgent } from './agents.ts';
import type { LaneView } from './schemas.ts';
import { toChecklistView, formatSegmentId } from './tasks.ts';

const IDLE_LANE = {
  status: 'idle',
  task_id: null,
  work_id: null,
  repo_id: null,
  segment_id: null,
  packet_home: null,
  worker: null,
  reviewer: null,
  progress: null,
  cost_usd: null,
} as const;

function getLaneStatus({ isStopRequested, parkedOn, step, parent }: TaskWork): LaneView['status'] {
  if (isStopRequested) return 'stopping';
  if (parkedOn === 'backoff') return parkedOn;
  if (parent.parkedOn === 'paused') return 'paused';
  return step === 'preparing' || step === 'reviewing' || step === 'merging' ? step : 'running';
}

function toLaneView(work: TaskWork): Omit<LaneView, 'lane'> {
  const { runtime, record, segments, task } = work;
  const { repo } = segments.current;
  const findAgent = (id: number | undefined) => {
    const agentRecord = id !== undefined && findRecord(runtime, id);
    return agentRecord ? toPlanAgent(runtime, agentRecord) : null;
  };
  return {
    status: getLaneStatus(work),
    task_id: task.id,
    work_id: `w${work.id}`,
    repo_id: repo,
    segment_id: repo !== null && segments.all.length > 1 ? formatSegmentId(task.id, repo) : null,
    packet_home: work.packet.home,
    worker: findAgent(record.progress.worker?.id),
    reviewer: findAgent(record.progress.reviews.find(({ verdict }) => verdict === null)?.reviewer),
    progress: toChecklistView(record),
    cost_usd: getCostUsd(record.spend),
  };
}

export function listLanes({ tree }: OperationContext, { id, spec }: PlanRecord): LaneView[] {
  const plan = tree.get(id);
  const tasks = plan?.is('plan') ? plan.liveTasks : [];
  const byLane = new Map(tasks.map((work) => [work.record.progress.lane, work]));
  return Array.from({ length: spec.lanes }, (_, index) => {
    const work = byLane.get(index + 1);
    return { lane: index + 1, ...(work ? toLaneView(work) : IDLE_LANE) };
  });
}
