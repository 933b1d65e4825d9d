import {
  endStates,
  createParkTransitions,
  setupWork,
  liveTransitions,
  type LifecycleContext,
  type WorkPort,
} from './lifecycle.ts';
import { createFailure } from './types.ts';

export interface ToolCallPort extends WorkPort {
  needsApproval(): boolean;
  requestApproval(): void;
  /** Commits the intent, runs the tool and sends END. Sends ASK instead if the path needs approval. */
  execute(): void;
}

type ToolCallContext = LifecycleContext<ToolCallPort>;
export type ToolCallEvent = { type: 'ASK' } | { type: 'APPROVE' } | { type: 'DENY'; reason: string };

export const toolCallMachine = setupWork<ToolCallContext, ToolCallEvent>()
  .extend({
    guards: { needsApproval: ({ context }) => context.work.needsApproval() },
    actions: {
      requestApproval: ({ context }) => context.work.requestApproval(),
      execute: ({ context }) => context.work.execute(),
    },
  })
  .createMachine({
    id: 'tool_call',
    context: ({ input }) => input,
    initial: 'queued',
    on: liveTransitions,
    states: {
      queued: {
        on: {
          START: [
            { guard: 'needsApproval', target: 'parked.approval' },
            { target: 'running', actions: 'execute' },
          ],
        },
      },
      running: {
        id: 'running',
        on: { ASK: 'parked.approval', PARK: createParkTransitions('join', 'reply', 'queue_full') },
      },
      parked: {
        id: 'parked',
        initial: 'approval',
        on: { UNPARK: 'running' },
        states: {
          approval: {
            entry: 'requestApproval',
            on: {
              APPROVE: { target: '#running', actions: 'execute' },
              DENY: {
                target: '#failed',
                actions: {
                  type: 'recordOutcome',
                  params: ({ event }) => createFailure('unknown', event.reason),
                },
              },
            },
          },
          join: {},
          reply: {},
          queue_full: {},
        },
      },
      ...endStates,
    },
  });
