import type { Notes } from '../../work/conversation/note-types.ts';

/** By the prefix of the event types that XState generates. */
const GENERATED_EVENT_TITLES = new Map([
  ['xstate.init', 'Initial state'],
  ['xstate.after', 'Timer fired'],
  ['xstate.done', 'Actor done'],
  ['xstate.error', 'Actor failed'],
]);

/** `payment.waiting`, or `checks.(legal.signed, security.pending)` for a parallel state. */
function formatStateValue(value: unknown): string {
  if (typeof value === 'string') return value;
  const paths = Object.entries(value ?? {}).map(([name, inner]) =>
    [name, formatStateValue(inner)].filter(Boolean).join('.'),
  );
  return paths.length > 1 ? `(${paths.join(', ')})` : paths.join('');
}

export default {
  workflow_started: ({ workflow, version, resumed }) => ({
    title: resumed ? 'Restored' : 'Started',
    text: `${workflow}, version ${version}`,
  }),
  workflow_transition: ({ event, value }) => ({
    title: GENERATED_EVENT_TITLES.get(event.split('.', 2).join('.')) ?? event,
    text: formatStateValue(value),
  }),
  workflow_parked: ({ reason }) => ({ title: 'Needs migration', tone: 'parked', text: reason }),
  workflow_paused: () => ({ title: 'Paused', tone: 'parked' }),
  workflow_resumed: () => ({ title: 'Resumed', tone: 'running' }),
  workflow_ended: ({ state, reason }) =>
    state === 'succeeded'
      ? { title: 'Finished', tone: state }
      : { title: state === 'failed' ? 'Failed' : 'Killed', tone: state, text: reason },
} satisfies Notes;
