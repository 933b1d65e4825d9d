import type { TaskState } from '../../../runtime/extensions/plans/task-states.ts';
import type { LaneView, TaskView } from '../../../runtime/extensions/plans/views/schemas.ts';
import { href, route } from '../../shell/route.svelte.ts';
import { humanize } from '../../ui/format.ts';
import type { StateBadge, Tone } from '../../ui/tones.ts';
import { getDisplayName, PARK_REASON_LABELS, STATE_BADGES } from '../../work/display.ts';

/** In the order of the segments of `ProgressBar`. */
export const TASK_BADGES: Record<TaskState, StateBadge> = {
  succeeded: STATE_BADGES.succeeded,
  skipped: { tone: 'cancelled', label: 'Skipped' },
  cancelled: STATE_BADGES.cancelled,
  failed: STATE_BADGES.failed,
  parked: STATE_BADGES.parked,
  running: STATE_BADGES.running,
  blocked: { tone: 'cancelled', label: 'Blocked' },
  pending: { tone: 'queued', label: 'Pending' },
};

export function getTaskBadge({ state, parked_on, step, done_before }: TaskView): StateBadge {
  const { tone, label } = TASK_BADGES[state];
  if (done_before) return { tone, label: 'Done before' };
  if (state === 'parked' && parked_on) return { tone, label: PARK_REASON_LABELS[parked_on].label };
  return { tone, label: state === 'running' && step ? humanize(step) : label };
}

export const LANE_BADGES: Record<LaneView['status'], StateBadge> = {
  idle: { tone: 'queued', label: 'Idle' },
  preparing: { tone: 'running', label: 'Preparing' },
  running: STATE_BADGES.running,
  reviewing: { tone: 'running', label: 'Reviewing' },
  merging: { tone: 'running', label: 'Merging' },
  paused: { tone: 'parked', label: PARK_REASON_LABELS.paused.label },
  backoff: { tone: 'parked', label: PARK_REASON_LABELS.backoff.label },
  stopping: STATE_BADGES.kill_requested,
};

export const SEGMENT_TONES: Record<TaskView['segments'][number]['state'], Tone> = {
  pending: 'queued',
  active: 'running',
  worked: 'accent',
  merged: 'succeeded',
};

export const getPlanName = (plan: { name: string }): string => getDisplayName(plan).replace(/^plan: /, '');

export const isInProgress = ({ state }: TaskView): boolean => state === 'running' || state === 'parked';

/** The URL of the current plan, with `task` selected. */
export const getTaskHref = (task: string): string => href('plans', route.id, { ...route.query, task });
