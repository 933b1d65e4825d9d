import type { Client } from '../http/client.ts';
import { formatAnswer, parseAnswer } from '../runtime/lib/answer-text.ts';
import type { Question } from '../runtime/operations/commands/questions.ts';
import { toSingleLine } from './terminal.ts';

/** Answers `question` with the value that the typed `text` stands for. */
export const sendAnswer = (client: Client, { id, schema }: Question, text: string): Promise<Question> =>
  client.call('POST /api/questions/:id', { id, body: { answer: parseAnswer(schema, text) } });

export const renderAnswered = ({ id, answer }: Question): string =>
  `Answered ${id}: ${toSingleLine(formatAnswer(answer))}`;
