import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import type { ScheduleTiming } from './definition.ts';

/** Returns the first due time later than `after`, or null if there is none. */
export type Calendar = (after: number) => number | null;

/** Sets `timezone` explicitly, so that moving the data directory to another machine changes no due time. */
export function resolveTimeZone<Input extends ScheduleTiming>(timing: Input): Input {
  if (timing.cron === undefined) return timing;
  try {
    const { timeZone } = new Intl.DateTimeFormat('en', { timeZone: timing.timezone }).resolvedOptions();
    return { ...timing, timezone: timing.timezone ?? timeZone };
  } catch {
    throw new Refusal('invalid', `"${timing.timezone}" is not a time zone. Use a name such as Europe/Paris.`);
  }
}

async function createCronCalendar(pattern: string, timezone: string | undefined): Promise<Calendar> {
  const { Cron } = await import('croner');
  try {
    // Croner would parse a pattern with a colon as a date.
    if (pattern.includes(':')) throw new Error('it has a colon');
    const cron = new Cron(pattern, { timezone });
    return (after) => cron.nextRun(new Date(after))?.getTime() ?? null;
  } catch (error) {
    const cause = getErrorMessage(error).replace(/^CronPattern: |\.$/g, '');
    throw new Refusal('invalid', `"${pattern}" is not a cron pattern such as "30 9 * * mon-fri": ${cause}.`);
  }
}

/** An interval's due times are aligned to `anchor`, so late runs cause no drift. */
export async function createCalendar(timing: ScheduleTiming, anchor: number): Promise<Calendar> {
  if (timing.cron !== undefined) return createCronCalendar(timing.cron, timing.timezone);
  if (timing.every_seconds !== undefined) {
    const step = timing.every_seconds * 1000;
    return (after) => anchor + (Math.floor((after - anchor) / step) + 1) * step;
  }
  const at = Date.parse(timing.at ?? '');
  return (after) => (at > after ? at : null);
}

/** Up to `count` due times, from `first` to `until`. */
export function listDueTimes(calendar: Calendar, first: number | null, count: number, until = Infinity) {
  const times: number[] = [];
  let time = first;
  while (time !== null && time <= until && times.push(time) < count) time = calendar(time);
  return times;
}

/** Returns the calendar of `timing` and its first due time. Throws if it would never be due. */
export async function initializeCalendar(
  timing: ScheduleTiming,
): Promise<{ calendar: Calendar; nextAt: number }> {
  const calendar = await createCalendar(timing, Date.now());
  const nextAt = calendar(Date.now());
  if (nextAt !== null) return { calendar, nextAt };
  throw new Refusal('invalid', timing.at ? `${timing.at} is in the past.` : `"${timing.cron}" is never due.`);
}
