import { defineTool, defineWorkflow, fromAgent } from 'troupe';
import { assign, setup } from 'xstate';
import { z } from 'zod';

const Request = z
  .object({ change: z.string().min(1), maxRevisions: z.int().min(0).max(10).default(3) })
  .meta({ examples: [{ change: 'Search now matches words with typos.', maxRevisions: 3 }] });
const Review = z.object({ problems: z.array(z.string()) });

type Request = z.infer<typeof Request>;

export const checkStyle = defineTool({
  name: 'check_style',
  description: 'Lists the marketing words in a text.',
  input: z.object({ text: z.string() }),
  optIn: true,
  repeatable: true,
  run: ({ text }) => ({
    problems: (text.match(/\b(revolutionary|seamless|blazing)\w*/gi) ?? []).map(
      (word) => `Remove "${word}".`,
    ),
  }),
});

const machine = setup({
  types: {
    input: {} as Request,
    context: {} as Request & { draft: string; problems: string[]; revisionCount: number },
  },
  actors: {
    write: fromAgent({ agent: 'writer' }),
    evaluate: fromAgent({ agent: 'critic', output: Review }),
    revise: fromAgent({ agent: 'editor' }),
  },
  guards: {
    hasNoProblems: ({ context }) => context.problems.length === 0,
    canRevise: ({ context }) => context.revisionCount < context.maxRevisions,
  },
}).createMachine({
  id: 'refine',
  context: ({ input }) => ({ ...input, draft: '', problems: [], revisionCount: 0 }),
  initial: 'writing',
  states: {
    writing: {
      invoke: {
        src: 'write',
        input: ({ context }) => ({ task: context.change }),
        onDone: { target: 'evaluating', actions: assign({ draft: ({ event }) => event.output }) },
      },
    },
    evaluating: {
      invoke: {
        src: 'evaluate',
        input: ({ context }) => ({ task: context.draft }),
        onDone: { target: 'deciding', actions: assign({ problems: ({ event }) => event.output.problems }) },
      },
    },
    deciding: {
      always: [
        { guard: 'hasNoProblems', target: 'accepted' },
        { guard: 'canRevise', target: 'revising' },
        { target: 'rejected' },
      ],
    },
    revising: {
      entry: assign({ revisionCount: ({ context }) => context.revisionCount + 1 }),
      invoke: {
        src: 'revise',
        input: ({ context }) => ({ task: [context.draft, ...context.problems].join('\n- ') }),
        onDone: { target: 'evaluating', actions: assign({ draft: ({ event }) => event.output }) },
      },
    },
    accepted: { type: 'final' },
    rejected: { type: 'final' },
  },
  output: ({ context: { draft, problems, revisionCount } }) => ({ draft, problems, revisionCount }),
});

export const refine = defineWorkflow({
  description: 'Writes a release note, and revises it until a critic finds no problem.',
  machine,
  input: Request,
});
