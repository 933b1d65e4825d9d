import { assign, fromPromise, setup } from 'xstate';
import { z } from 'zod';
import {
  defineApp,
  defineWorkflow,
  fromAgent,
  fromBatch,
  fromQuestion,
  fromTool,
} from '../../../dist/runtime/index.js';

const order = setup({}).createMachine({
  context: ({ input }) => ({ item: input.item, paid: 0 }),
  initial: 'open',
  states: {
    open: {
      initial: 'unpaid',
      states: { unpaid: { on: { pay: 'paid' } }, paid: { on: { ship: '#shipped' } } },
      on: { deposit: { actions: assign({ paid: ({ context, event }) => context.paid + event.amount }) } },
      after: { 86_400_000: 'expired' },
    },
    shipped: { id: 'shipped', type: 'final' },
    expired: { type: 'final' },
  },
  output: ({ context }) => context,
});

/** A machine that invokes `actor` with its own input, and has the actor's output. */
const createInvoker = (actor) =>
  setup({ actors: { actor } }).createMachine({
    context: ({ input }) => ({ input }),
    initial: 'invoking',
    states: {
      invoking: {
        invoke: {
          src: 'actor',
          input: ({ context }) => context.input,
          onDone: { target: 'done', actions: assign({ output: ({ event }) => event.output }) },
        },
      },
      done: { type: 'final' },
    },
    output: ({ context }) => context.output,
  });

const campaign = setup({
  actors: {
    research: fromBatch({ agent: 'researcher' }),
    confirm: fromQuestion({ answer: z.object({ ship: z.boolean() }) }),
  },
}).createMachine({
  context: ({ input }) => input,
  initial: 'researching',
  states: {
    researching: {
      invoke: {
        src: 'research',
        input: ({ context }) => ({
          tasks: Array.from({ length: context.agentCount }, (_, index) => `topic ${index}`),
        }),
        onDone: { target: 'coolingDown', actions: assign({ findings: ({ event }) => event.output }) },
      },
    },
    coolingDown: { after: { 8000: 'confirming' } },
    confirming: {
      invoke: {
        src: 'confirm',
        input: { text: 'Ship it?' },
        onDone: { target: 'done', actions: assign({ ship: ({ event }) => event.output.ship }) },
      },
    },
    done: { type: 'final' },
  },
  output: ({ context: { findings, ship } }) => ({ findings, ship }),
});

export default defineApp({
  workflows: {
    order: defineWorkflow({
      machine: order,
      description: 'Takes payment for an item, and ships it.',
      input: z.object({ item: z.string() }),
      events: { deposit: z.object({ amount: z.number().positive() }), pay: z.object({}), ship: z.object({}) },
    }),
    double: defineWorkflow({
      machine: createInvoker(fromPromise(async ({ input }) => ({ doubled: input.number * 2 }))),
      input: z.object({ number: z.number() }),
    }),
    delegate: defineWorkflow({ machine: createInvoker(fromAgent({ agent: 'parrot' })) }),
    command: defineWorkflow({ machine: createInvoker(fromTool('shell')) }),
    campaign: defineWorkflow({ machine: campaign }),
  },
});
