import { z } from 'zod';
import { Refusal } from '../../lib/refusal.ts';
import { DAY_MS, HOUR_MS } from '../../lib/time.ts';

export const PeriodStep = z.enum(['hour', 'day', 'week']);
export type PeriodStep = z.infer<typeof PeriodStep>;

const STEP_MS = { hour: HOUR_MS, day: DAY_MS, week: 7 * DAY_MS };
/** Monday 29 December 1969. Periods are in UTC, and weeks begin on Monday. */
const PERIOD_ORIGIN_MS = -3 * STEP_MS.day;
const MAX_PERIODS = 400;

export const getPeriodStart = (step: PeriodStep, time: number): number =>
  time - ((time - PERIOD_ORIGIN_MS) % STEP_MS[step]);

/** `periods` consecutive periods, the last of which contains `at`. */
export const TimeWindow = z.object({
  step: PeriodStep.default('hour'),
  periods: z.coerce.number<number>().int().min(1).default(24),
  at: z.coerce.number<number>().int().nonnegative().optional(),
});

export function listPeriods({ step, periods, at = Date.now() }: z.infer<typeof TimeWindow>) {
  if (periods > MAX_PERIODS) {
    throw new Refusal(
      'invalid',
      `At most ${MAX_PERIODS} periods can be requested, not ${periods}. Use a longer step.`,
    );
  }
  const to = getPeriodStart(step, at) + STEP_MS[step];
  const from = to - periods * STEP_MS[step];
  return { from, to, starts: Array.from({ length: periods }, (_, index) => from + index * STEP_MS[step]) };
}
