import type { LaneView, PlanView, TaskView } from '../../runtime/extensions/plans/views/schemas.ts';
import type { LoggedEvent } from '../../runtime/operations/queries/events.ts';
import { summarizeEvent } from '../render/events.ts';
import { formatTime, formatCost, formatDuration, formatTable } from '../format.ts';
import { indent, toSingleLine } from '../terminal.ts';

const formatState = ({ state, parked_on }: { state: string; parked_on?: string | null }) =>
  parked_on ? `${state} (${parked_on})` : state;

export function renderHeading(plan: PlanView): string {
  const counts = Object.entries(plan.counts).flatMap(([state, count]) =>
    count > 0 ? `${count} ${state}` : [],
  );
  return toSingleLine(
    `${plan.name} (${plan.id}) ${formatState(plan)}: ${counts.join(', ')}; ${formatDuration(plan.elapsed_ms)}, ${formatCost(plan.cost_usd)}`,
  );
}

const formatProgress = ({ progress }: LaneView | TaskView) =>
  progress?.total ? `${progress.checked}/${progress.total}` : '-';

export function renderLanes(lanes: LaneView[]): string {
  const toLaneRow = (lane: LaneView) => {
    const agent = lane.reviewer ?? lane.worker;
    return [
      String(lane.lane),
      lane.segment_id ?? lane.task_id ?? '-',
      formatState({
        state: lane.reviewer ? 'reviewing' : lane.status,
        parked_on: lane.status === 'running' ? agent?.parked_on : null,
      }),
      formatProgress(lane),
      agent ? formatDuration(agent.elapsed_ms) : '-',
      typeof agent?.context_pct === 'number' ? `${Math.round(agent.context_pct)}%` : '-',
      lane.task_id ? formatCost(lane.cost_usd) : '-',
      lane.progress?.current_step ?? agent?.last_tool ?? '',
    ];
  };
  return formatTable([
    ['LANE', 'TASK', 'STATE', 'DONE', 'ELAPSED', 'CONTEXT', 'COST', 'DOING'],
    ...lanes.map(toLaneRow),
  ]);
}

function listTaskNotes({ id, error, conflict, question, expansions, worktrees, state }: TaskView): string[] {
  const requested = expansions.filter(({ state }) => state === 'requested');
  const retainedWorktrees = state === 'running' || conflict ? [] : worktrees;
  return [
    ...(error ? [error] : []),
    ...(conflict ? [conflict.reason] : []),
    ...(question ? [`Asks: ${question}\nAnswer with: troupe plan send PLAN ANSWER --to ${id}`] : []),
    ...requested.map(({ repo, reason }) => `Asks for a segment in ${repo}: ${reason}`),
    ...retainedWorktrees.map((path) => `Its work is in ${path}`),
  ];
}

export const renderTasks = (tasks: TaskView[]): string =>
  formatTable([
    ['TASK', 'STATE', 'DONE', 'ELAPSED', 'COST', 'TITLE'],
    ...tasks.flatMap((task) => [
      [
        task.id,
        formatState(task),
        formatProgress(task),
        task.elapsed_ms === null ? '-' : formatDuration(task.elapsed_ms),
        formatCost(task.cost_usd),
        task.title,
      ],
      ...listTaskNotes(task).map((text) => indent(text.trimEnd(), '    ')),
    ]),
  ]);

export const renderLocations = ({ repos, folder }: PlanView): string =>
  repos.map(({ path, branch }) => `Merges go to ${branch} in ${path}`).join('\n') ||
  `It runs without git, in ${folder}`;

/** Returns null for an event that duplicates another. */
function describePlanEvent(event: LoggedEvent): string | null {
  switch (event.type) {
    case 'batch_started':
    case 'batch_finished':
    case 'merge_start':
      return null;
    case 'task_started':
      return `${event.payload.title}${event.payload.resumed ? ' (resumed)' : ''}`;
    case 'task_complete':
      return event.payload.summary;
    case 'task_failed':
      return `${event.payload.exitClass}: ${event.payload.reason}`;
    case 'merge_success':
      return `${event.payload.repo} ${event.payload.commit.slice(0, 10)}`;
    case 'merge_failed':
    case 'review_failed':
    case 'bridge_failed':
      return event.payload.reason;
    case 'review_requested':
      return `step ${event.payload.step}, ${event.payload.kind}`;
    case 'review_completed':
      return `step ${event.payload.step}: ${event.payload.verdict}`;
    case 'escalation_sent':
      return event.agentId === null ? null : event.payload.text;
    case 'reply_sent':
    case 'broadcast_sent':
      return event.payload.text;
    case 'supervisor_action':
      return `${event.payload.action}: ${event.payload.detail}`;
    default:
      return summarizeEvent(event);
  }
}

/** Indents continuation lines, so that a task's output cannot be mistaken for another entry. */
export function renderPlanEvent(event: LoggedEvent): string | null {
  const text = describePlanEvent(event)?.trimEnd();
  if (text === undefined) return null;
  const task = event.type === 'supervisor_action' ? event.payload.taskId : event.taskId;
  const line = `${formatTime(event.ts)}  ${(task ?? '').padEnd(10)}  ${event.type.padEnd(17)}  `;
  return (line + indent(text, ' '.repeat(10)).trimStart()).trimEnd();
}
