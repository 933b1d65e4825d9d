import { describeAnswer, parseAnswer } from '../../lib/answer-text.ts';
import { Refusal } from '../../lib/refusal.ts';
import { answerQuestion, findOpenQuestions, getQuestion } from '../../operations/commands/questions.ts';
import type { OperationContext } from '../../operations/context.ts';
import type { Caller } from '../../tree/caller.ts';
import type { QuestionWork } from '../../work/question.ts';
import type { InboundMessage } from './adapter.ts';
import { type ChannelDestination, formatOwner, getSender } from './address.ts';
import { type ChannelConfig, getNoticeRecipient } from './config.ts';

const MAX_LISTED_QUESTIONS = 10;
const ANSWER_COMMAND = /^\/answer(?:\s+(?<id>w\d+))?(?:\s+(?<text>.+))?$/is;
/** The end of `formatAnswerHint`, in a message that the sender replies to. */
const QUOTED_HINT = /\/answer (w\d+) ANSWER\s*$/;

export const formatAnswerHint = ({ id, record }: QuestionWork): string =>
  [...describeAnswer(record.spec.schema), `Reply to this, or send /answer w${id} ANSWER`].join('\n');

export const formatQuestion = (question: QuestionWork): string =>
  `${question.record.spec.text}\n\n${formatAnswerHint(question)}`;

/** The recipient of `question` notices may answer any owner's question. Others answer only their own. */
function getRespondent(config: ChannelConfig, from: ChannelDestination): Caller {
  const isNotified = getNoticeRecipient(config, 'question') === from.recipient;
  return { role: isNotified ? 'operator' : 'client', owner: formatOwner(from) };
}

function isAskedIn(question: QuestionWork, from: ChannelDestination): boolean {
  const sender = getSender(question);
  return (
    !!sender && formatOwner(sender) === formatOwner(from) && (sender.thread ?? '') === (from.thread ?? '')
  );
}

export function listOpenQuestions(
  runtime: OperationContext,
  config: ChannelConfig,
  from: ChannelDestination,
) {
  const questions = findOpenQuestions(runtime, getRespondent(config, from));
  const omittedCount = questions.length - MAX_LISTED_QUESTIONS;
  const entries = questions
    .slice(0, MAX_LISTED_QUESTIONS)
    .map(({ id, record: { spec } }) => [`w${id}: ${spec.text}`, ...describeAnswer(spec.schema)].join('\n'));
  if (entries.length === 0) return 'No question is waiting for an answer.';
  const more = omittedCount > 0 ? `${omittedCount} more are waiting. ` : '';
  return [...entries, `${more}Send /answer ID ANSWER to answer one.`].join('\n\n');
}

async function submitAnswer(runtime: OperationContext, caller: Caller, id: string, text: string) {
  try {
    await answerQuestion(runtime, caller, id, parseAnswer(getQuestion(runtime, caller, id).schema, text));
    return `Answered ${id}.`;
  } catch (error) {
    if (error instanceof Refusal) return `That answer was not accepted. ${error.message}`;
    throw error;
  }
}

/**
 * Handles `/answer`, a reply to a question, and any message to a conversation that waits for an answer.
 * Returns the reply, or undefined if the message is none of these.
 */
export function handleAnswer(
  runtime: OperationContext,
  config: ChannelConfig,
  from: ChannelDestination,
  { text: message = '', quote = '' }: InboundMessage,
): string | Promise<string> | undefined {
  const caller = getRespondent(config, from);
  const command = ANSWER_COMMAND.exec(message.trim())?.groups;
  const text = command ? command.text : message;
  if (text === undefined) return 'Usage: /answer ID ANSWER. /questions lists the open questions.';
  const id = command?.id ?? QUOTED_HINT.exec(quote)?.[1];
  if (id) return submitAnswer(runtime, caller, id, text);

  const [question, ...others] = findOpenQuestions(runtime, caller).filter((open) => isAskedIn(open, from));
  if (question && others.length === 0) return submitAnswer(runtime, caller, `w${question.id}`, text);
  if (question) return `Several questions are waiting.\n\n${listOpenQuestions(runtime, config, from)}`;
  return command && listOpenQuestions(runtime, config, from);
}
