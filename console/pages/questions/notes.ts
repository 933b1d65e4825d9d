import type { Notes } from '../../work/conversation/note-types.ts';

export default {
  question_asked: ({ questionId, text }) => ({ title: `Asked ${questionId}`, tone: 'parked', text }),
  question_closed: ({ questionId, answer, answeredBy }) =>
    answer === null
      ? { title: `Withdrew ${questionId}`, tone: 'cancelled' }
      : {
          title: `${questionId} answered by ${answeredBy}`,
          tone: 'succeeded',
          text: answer,
        },
} satisfies Notes;
