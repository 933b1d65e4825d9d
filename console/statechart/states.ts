import type { Chart, ChartTransition } from '../../inspect/chart.ts';
import type { TransitionStep } from '../../inspect/inspector.ts';
import { type Tone, TONE_ICONS } from '../ui/tones.ts';

/** Whether `state` is `outer` or one of its descendants. */
export const isWithin = (state: string, outer: string): boolean =>
  outer === '' || `${state}.`.startsWith(`${outer}.`);

/** The top-level states that are not named after their tone. */
const STATE_TONES: Record<string, Tone> = {
  cancelling: 'stopping',
  killing: 'stopping',
  idle: 'queued',
  active: 'running',
  leased: 'running',
  lost: 'failed',
  backing_off: 'parked',
  stopped: 'cancelled',
};

/** The tone of the top-level state that contains `state`. */
export function getStateTone(state = ''): Tone {
  const [phase = ''] = state.split('.');
  if (Object.hasOwn(TONE_ICONS, phase)) return phase as Tone;
  return Object.hasOwn(STATE_TONES, phase) ? (STATE_TONES[phase] as Tone) : 'accent';
}

export const getTakenTransitions = (chart: Chart, step: TransitionStep): ChartTransition[] =>
  chart.transitions.filter(({ id }) => step.transitions.includes(id));

export const formatTrigger = ({ event, guard }: ChartTransition): string =>
  [event, guard && `[${guard}]`].filter(Boolean).join(' ') || '[otherwise]';
