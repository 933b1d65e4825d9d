import { z } from 'zod';
import { NonBlankText } from '../../lib/parse.ts';
import { QuestionWork, waitForAnswer } from '../../work/question.ts';
import { defineTool } from '../../work/tool.ts';

export const askUser = defineTool({
  name: 'ask_user',
  description:
    'Asks the user a question, waits, and returns the answer. Use it only for a decision or a fact that you cannot find out yourself. The user may not see your earlier messages, so put the necessary context in the question.',
  input: z.object({
    question: NonBlankText,
    options: z
      .array(NonBlankText.max(500))
      .max(50)
      .optional()
      .describe('The only answers that the user can give. Omit it to allow any text.'),
  }),
  optIn: true,
  repeatable: true,
  async run({ question: text, options = [] }, call) {
    const choices = new Set(options.map((option) => call.runtime.redactor.redact(option)));
    const schema = choices.size > 0 ? { type: 'string', enum: [...choices] } : undefined;
    const { answer } = await waitForAnswer(call, () => QuestionWork.create(call, { text, schema }));
    return answer as string;
  },
});
