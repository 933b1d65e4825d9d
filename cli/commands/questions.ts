import type { Command } from 'commander';
import { renderAnswered, sendAnswer } from '../answer.ts';
import { collectPages, connect } from '../connection.ts';
import { addClientCommand, type ClientOptions, formatExamples } from '../options.ts';
import { renderQuestion } from '../render/question.ts';
import { printReply } from '../terminal.ts';

async function listQuestions(options: ClientOptions): Promise<void> {
  const pages = connect(options).pages('GET /api/questions');
  const questions = await collectPages(pages, (page) => page.questions);
  printReply(options, { questions, total: questions.length }, ({ total }) =>
    total === 0
      ? 'No question is waiting for an answer.'
      : [`Waiting for an answer (${total}):`, ...questions.map(renderQuestion)].join('\n\n'),
  );
}

async function answerQuestion(id: string, words: string[], options: ClientOptions): Promise<void> {
  const typed = words.join(' ');
  const text = typed === '-' ? await (await import('node:stream/consumers')).text(process.stdin) : typed;
  if (text.trim() === '') throw new Error('The answer is empty.');
  const client = connect(options);
  const question = await client.call('GET /api/questions/:id', { id });
  printReply(options, await sendAnswer(client, question, text), renderAnswered);
}

export function register(program: Command): void {
  const questions = program
    .command('questions')
    .description('list and answer the questions of agents and workflows')
    .addHelpText('after', formatExamples('questions', 'questions answer w43 yes'));

  addClientCommand(questions, 'list', { isDefault: true })
    .description('show each open question, with who asks and the answers that it accepts')
    .addHelpText('after', formatExamples('questions list'))
    .action(listQuestions);

  addClientCommand(questions, 'answer')
    .description('answer a question; the work that asked it continues')
    .argument('<id>', "the question's w number")
    .argument('<answer...>', 'text, an option or its number, yes or no, or JSON; - reads it from stdin')
    .addHelpText(
      'after',
      formatExamples(
        'questions answer w43 Use SQLite',
        `questions answer w43 '{"ship": true, "note": "LGTM"}'`,
      ),
    )
    .action(answerQuestion);
}
