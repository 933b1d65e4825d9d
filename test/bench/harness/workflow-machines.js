import { assign, setup } from 'xstate';

export const STEP_COUNT = 3;

/** The machines that Troupe and Restate both run. Restate needs its own `fromPromise`. */
export function createMachines(fromPromise) {
  const counter = setup({}).createMachine({
    id: 'counter',
    context: { count: 0 },
    initial: 'counting',
    states: {
      counting: { on: { increment: { actions: assign({ count: ({ context }) => context.count + 1 }) } } },
    },
  });

  const createStep = (target) => ({
    invoke: {
      src: 'increment',
      input: ({ context }) => ({ count: context.count }),
      onDone: { target, actions: assign({ count: ({ event }) => event.output }) },
    },
  });
  const steps = setup({
    actors: { increment: fromPromise(async ({ input }) => input.count + 1) },
  }).createMachine({
    id: 'steps',
    context: { count: 0 },
    initial: 'first',
    states: {
      first: createStep('second'),
      second: createStep('third'),
      third: createStep('done'),
      done: { type: 'final' },
    },
    output: ({ context }) => ({ stepCount: context.count }),
  });

  return { counter, steps };
}
