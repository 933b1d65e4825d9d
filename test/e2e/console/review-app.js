import { assign, createMachine } from 'xstate';

const createCheck = (event) => ({
  initial: 'pending',
  states: {
    pending: {
      on: { [event]: { target: 'signed', actions: assign({ signer: ({ event }) => event.name }) } },
    },
    signed: { type: 'final' },
  },
});

function throwError() {
  throw new Error('The action failed.');
}

const machine = createMachine({
  id: 'review',
  context: {},
  initial: 'open',
  on: { THROW: { actions: throwError } },
  states: {
    open: {
      initial: 'checks',
      on: { HOLD: 'on_hold' },
      states: {
        checks: {
          type: 'parallel',
          states: { legal: createCheck('SIGN'), security: createCheck('CLEAR') },
          onDone: '#review.approved',
        },
        previous: { type: 'history', history: 'deep' },
      },
    },
    on_hold: { on: { RELEASE: 'open.previous' }, after: { 3_600_000: 'expired' } },
    approved: { type: 'final' },
    expired: { type: 'final' },
  },
});

export default { workflows: { review: { machine } } };
