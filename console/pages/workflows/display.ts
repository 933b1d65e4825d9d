import type { Chart } from '../../../inspect/chart.ts';
import type { Reply } from '../../data/api.ts';
import { isWithin } from '../../statechart/states.ts';
import { formatCount, formatDuration } from '../../ui/format.ts';

export type Workflow = Reply<'GET /api/workflows/:id'>;
export type RunSnapshot = NonNullable<Reply<'GET /api/runs/:id'>['snapshot']>;
export type StoredTransition = Reply<'GET /api/runs/:id/transitions'>['transitions'][number];
type Timer = RunSnapshot['timers'][number];

export const getCountBadges = ({ runs_by_state }: Workflow): Map<string, string> =>
  new Map(Object.entries(runs_by_state).map(([state, count]) => [state, formatCount(count)]));

const findTransition = (chart: Chart | undefined, eventType: string) =>
  chart?.transitions.find(({ event_type }) => event_type === eventType);

/** The label that the chart shows for `eventType`. */
export const formatEvent = (chart: Chart | undefined, eventType: string): string =>
  findTransition(chart, eventType)?.event ?? eventType.replace(/^xstate\.init$/, 'started');

export const formatCountdown = ({ due_at_unix_ms }: Timer, now: number): string =>
  due_at_unix_ms > now ? formatDuration(Math.ceil((due_at_unix_ms - now) / 1000) * 1000) : 'due';

/** The countdown of each state's earliest `after` timer. */
export function getTimerBadges(chart: Chart, timers: Timer[], now: number): Map<string, string> {
  const latestFirst = timers.toSorted((a, b) => b.due_at_unix_ms - a.due_at_unix_ms);
  return new Map(
    latestFirst.flatMap((timer) => {
      const transition = timer.event.startsWith('xstate.after.') && findTransition(chart, timer.event);
      return transition ? [[transition.source, formatCountdown(timer, now)]] : [];
    }),
  );
}

/** A transition to a history state enters that state's parent. */
const resolveTarget = (chart: Chart, target: string): string =>
  chart.states.find(({ id, type }) => id === target && type === 'history')?.parent ?? target;

/** The ids of the transitions on the event of `stored` that lead from `previousStates` to its states. */
export const inferTakenTransitions = (
  chart: Chart,
  previousStates: string[],
  stored: StoredTransition,
): number[] =>
  chart.transitions
    .filter(
      ({ event_type, source, targets }) =>
        event_type === stored.event &&
        previousStates.some((state) => isWithin(state, source)) &&
        targets.some((target) =>
          stored.states.some((state) => isWithin(state, resolveTarget(chart, target))),
        ),
    )
    .map(({ id }) => id);
