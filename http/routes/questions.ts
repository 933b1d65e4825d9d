import { z } from 'zod';
import {
  answerQuestion,
  getQuestion,
  listQuestions,
  Question,
} from '../../runtime/operations/commands/questions.ts';
import { AfterQuery, defineRoute, setNextLink } from '../route.ts';

export const questionRoutes = {
  'GET /api/questions': defineRoute({
    summary: 'The questions that wait for an answer, oldest first',
    access: 'read',
    query: AfterQuery.extend({ under: z.string().optional() }),
    reply: z.object({ questions: z.array(Question), total: z.number() }),
    handle({ runtime, caller, query, ctx }) {
      const { items, next, total } = listQuestions(runtime, caller, query);
      setNextLink(ctx, 'after', next);
      return { questions: items, total };
    },
  }),

  'GET /api/questions/:id': defineRoute({
    summary: 'One question, with its answer if it has one',
    access: 'read',
    reply: Question,
    handle: ({ runtime, caller, id }) => getQuestion(runtime, caller, id),
  }),

  'POST /api/questions/:id': defineRoute({
    summary: 'Answer a question',
    access: 'act',
    body: z.object({ answer: z.unknown() }),
    reply: Question,
    handle: ({ runtime, caller, id, body }) => answerQuestion(runtime, caller, id, body.answer),
  }),
};
