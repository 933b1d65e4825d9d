import { z } from 'zod';
import type { OperationContext } from '../context.ts';
import { HOUR_MS } from '../../lib/time.ts';

export const Overview = z.object({
  /** One entry per hour, oldest first, including idle hours. `runs` counts the runs that ended. */
  hours: z.array(
    z.object({
      at_unix_ms: z.number(),
      usd: z.number(),
      tokens: z.number(),
      runs: z.number(),
      failures: z.number(),
    }),
  ),
  /** Since midnight, UTC. */
  usd_today: z.number(),
  daily_budget_usd: z.number(),
  /** True between a global pause and the next global resume. */
  paused: z.boolean(),
  /** Why new work is refused, while the store cannot write. */
  fault: z.string().optional(),
});
export type Overview = z.infer<typeof Overview>;

export function getOverview(
  { hourlyTotals, pause, settings, store }: OperationContext,
  hourCount: number,
): Overview {
  const firstHour = Math.floor(Date.now() / HOUR_MS) - hourCount + 1;
  const totalsByHour = new Map(
    hourlyTotals.listSince(firstHour).map(({ hour, ...totals }) => [hour, totals]),
  );
  return {
    hours: Array.from({ length: hourCount }, (_, index) => ({
      at_unix_ms: (firstHour + index) * HOUR_MS,
      ...(totalsByHour.get(firstHour + index) ?? { usd: 0, tokens: 0, runs: 0, failures: 0 }),
    })),
    usd_today: hourlyTotals.usdToday,
    daily_budget_usd: settings.config.limits.daily_budget_usd,
    paused: pause.isPaused,
    fault: store.writeError === null ? undefined : store.createUnavailableError().message,
  };
}
