import { assign, setup } from 'xstate';

/** Time for a program to confirm a cancel before it is killed and restarted. */
const CANCEL_TIMEOUT_MS = 5000;
/** Delays a cancel for budget: many programs report their cost just before their response. */
const BUDGET_GRACE_MS = 250;

export type PromptCancelCause = 'steer' | 'paused' | 'budget';

export interface AcpPromptPort {
  hasOpenCalls(): boolean;
  sendCancel(): void;
  /** Withdraws the program's pending permission requests, and refuses later ones. */
  withdrawRequests(): void;
  killProgram(): void;
}

/** One prompt to an ACP program, from the request until the program responds or exits. */
export const acpPromptMachine = setup({
  types: {
    input: {} as { port: AcpPromptPort },
    context: {} as { port: AcpPromptPort; cancelledFor?: PromptCancelCause },
    events: {} as { type: 'STEER' | 'PAUSE' | 'OVER_BUDGET' | 'SETTLED' },
  },
  delays: { cancelTimeout: CANCEL_TIMEOUT_MS, budgetGrace: BUDGET_GRACE_MS },
  guards: { isBetweenCalls: ({ context }) => !context.port.hasOpenCalls() },
  actions: {
    recordCause: assign((_, cancelledFor: PromptCancelCause) => ({ cancelledFor })),
    sendCancel: ({ context }) => context.port.sendCancel(),
    withdrawRequests: ({ context }) => context.port.withdrawRequests(),
    killProgram: ({ context }) => context.port.killProgram(),
  },
}).createMachine({
  id: 'acp_prompt',
  context: ({ input }) => input,
  initial: 'running',
  on: { SETTLED: '.ended' },
  states: {
    running: {
      initial: 'within_budget',
      on: {
        STEER: { target: 'cancelling', actions: { type: 'recordCause', params: 'steer' } },
        // A prompt can last for hours, so a pause or a drain waits only for its open tool calls.
        PAUSE: {
          guard: 'isBetweenCalls',
          target: 'cancelling',
          actions: { type: 'recordCause', params: 'paused' },
        },
      },
      states: {
        within_budget: { on: { OVER_BUDGET: 'over_budget' } },
        over_budget: {
          after: {
            budgetGrace: {
              target: '#acp_prompt.cancelling',
              actions: { type: 'recordCause', params: 'budget' },
            },
          },
        },
      },
    },
    cancelling: { entry: ['sendCancel', 'withdrawRequests'], after: { cancelTimeout: 'killing' } },
    killing: { entry: 'killProgram' },
    ended: { type: 'final', entry: 'withdrawRequests' },
  },
});
