import { defineWorkflow, fromAgent, fromBatch, fromQuestion } from 'troupe';
import { assign, setup } from 'xstate';
import { z } from 'zod';

const Issue = z.object({ title: z.string().min(1), body: z.string() }).meta({
  examples: [{ title: 'Checkout returns 500', body: 'Every card payment fails since the deploy.' }],
});
const Classification = z.object({ severity: z.enum(['low', 'high']), areas: z.array(z.string()).max(5) });
const Finding = z.object({ summary: z.string() });
const Decision = z.object({ action: z.enum(['fix_now', 'backlog', 'close']), note: z.string().optional() });

type Issue = z.infer<typeof Issue>;

type Context = {
  issue: Issue;
  areas: string[];
  findings: string[];
  decision: z.infer<typeof Decision>;
};

const formatIssue = ({ title, body }: Issue) => `${title}\n\n${body}`;

const machine = setup({
  types: { input: {} as Issue, context: {} as Context },
  actors: {
    classify: fromAgent({ agent: 'triager', output: Classification }),
    investigate: fromBatch({ agent: 'investigator', output: Finding }),
    decide: fromQuestion({ answer: Decision }),
  },
  delays: { threeDays: 3 * 24 * 60 * 60_000 },
}).createMachine({
  id: 'triage',
  context: ({ input }) => ({ issue: input, areas: [], findings: [], decision: { action: 'backlog' } }),
  initial: 'classifying',
  states: {
    classifying: {
      invoke: {
        src: 'classify',
        input: ({ context }) => ({ task: formatIssue(context.issue) }),
        onDone: [
          { guard: ({ event }) => event.output.severity === 'low', target: 'triaged' },
          { target: 'investigating', actions: assign({ areas: ({ event }) => event.output.areas }) },
        ],
      },
    },
    investigating: {
      invoke: {
        src: 'investigate',
        input: ({ context }) => ({
          tasks: context.areas.map((area) => `Investigate ${area}: ${formatIssue(context.issue)}`),
          lanes: 2,
        }),
        onDone: {
          target: 'deciding',
          actions: assign({ findings: ({ event }) => event.output.map(({ summary }) => summary) }),
        },
      },
    },
    deciding: {
      invoke: {
        src: 'decide',
        input: ({ context }) => ({
          text: [`What should happen to "${context.issue.title}"?`, ...context.findings].join('\n- '),
        }),
        onDone: { target: 'triaged', actions: assign({ decision: ({ event }) => event.output }) },
      },
      // Leaving the state withdraws the question.
      after: { threeDays: 'triaged' },
    },
    triaged: { type: 'final' },
  },
  output: ({ context }) => ({ ...context.decision, findings: context.findings }),
});

export const triage = defineWorkflow({
  description:
    'Classifies an issue, investigates each affected area in parallel, and asks a person to decide.',
  machine,
  input: Issue,
});
