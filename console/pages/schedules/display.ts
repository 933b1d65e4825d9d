import type { ScheduleDefinition } from '../../../runtime/extensions/schedules/definition.ts';
import type { ScheduleRunView, ScheduleView } from '../../../runtime/extensions/schedules/views.ts';
import { formatDateTime, pluralize } from '../../ui/format.ts';
import type { Tone } from '../../ui/tones.ts';

export const UNIT_SECONDS = { day: 86_400, hour: 3600, minute: 60, second: 1 };
export type IntervalUnit = keyof typeof UNIT_SECONDS;

/** The largest unit that divides `seconds` exactly. */
export const getLargestUnit = (seconds: number): IntervalUnit =>
  (Object.keys(UNIT_SECONDS) as IntervalUnit[]).find((unit) => seconds % UNIT_SECONDS[unit] === 0) ??
  'second';

export function formatTiming({
  cron,
  timezone,
  every_seconds: seconds,
  at = '',
}: ScheduleDefinition): string {
  if (cron !== undefined) return `${cron} (${timezone})`;
  if (seconds === undefined) return `Once, ${formatDateTime(Date.parse(at))}`;
  return `Every ${pluralize(seconds / UNIT_SECONDS[getLargestUnit(seconds)], getLargestUnit(seconds)).replace(/^1 /, '')}`;
}

export const ON_MISSED_LABELS: Record<ScheduleDefinition['on_missed'], string> = {
  run_once: 'Run once',
  skip: 'Skip',
};

export const ON_OVERLAP_LABELS: Record<ScheduleDefinition['on_overlap'], string> = {
  skip: 'Skip the new run',
  queue: 'Run it afterwards',
  replace: 'Kill the earlier run',
  allow: 'Run both',
};

export const CAUSE_LABELS: Record<ScheduleRunView['cause'], string> = {
  due: 'Due',
  catch_up: 'Catch-up',
  manual: 'By hand',
};

export const SCHEDULE_TONES: Record<ScheduleRunView['status'] | ScheduleView['state'], Tone> = {
  active: 'running',
  paused: 'parked',
  finished: 'succeeded',
  waiting: 'queued',
  running: 'running',
  succeeded: 'succeeded',
  failed: 'failed',
  cancelled: 'cancelled',
  skipped: 'cancelled',
  missed: 'stopping',
};

export const describeAction = ({ command, message, workflow, input }: ScheduleDefinition): string =>
  command ?? message ?? `${workflow} ${JSON.stringify(input) ?? ''}`;
