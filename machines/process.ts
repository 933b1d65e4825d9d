import { endStates, setupWork, liveTransitions, type LifecycleContext, type WorkPort } from './lifecycle.ts';

export interface ProcessPort extends WorkPort {
  /** Sends SPAWNED, then EXITED, then END when all of the command's descendants have exited. */
  launch(): void;
}

type ProcessContext = LifecycleContext<ProcessPort>;
export type ProcessEvent = { type: 'SPAWNED' } | { type: 'EXITED' };

/** One command and all its descendants. It stays `queued` until it has a process permit. */
export const processMachine = setupWork<ProcessContext, ProcessEvent>()
  .extend({ actions: { launch: ({ context }) => context.work.launch() } })
  .createMachine({
    id: 'process',
    context: ({ input }) => input,
    initial: 'queued',
    on: liveTransitions,
    states: {
      queued: { on: { START: { target: 'running', actions: 'launch' } } },
      running: {
        initial: 'spawning',
        states: {
          spawning: { on: { SPAWNED: 'executing' } },
          executing: { on: { EXITED: 'lingering' } },
          // The command has exited. Its background processes stay listed and can be killed.
          lingering: {},
        },
      },
      ...endStates,
    },
  });
