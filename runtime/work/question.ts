import { PREVIEW_LENGTH } from '../../machines/events.ts';
import { type QuestionEvent, questionMachine, type QuestionPort } from '../../machines/question.ts';
import type { Outcome } from '../../machines/types.ts';
import { Refusal } from '../lib/refusal.ts';
import { toHeadline, truncate } from '../lib/text.ts';
import type { WorkRecord } from '../tree/record.ts';
import { Work, type WorkTypes } from '../tree/work.ts';
import { checkOutput, getValidator, type JsonSchema } from './agent/output-schema.ts';
import type { WorkContext, WorkWithContext } from './types.ts';

const MAX_TEXT_CHARACTERS = 100_000;
const MAX_ANSWER_CHARACTERS = 100_000;

interface QuestionSpec {
  text: string;
  /** The JSON Schema of the answer. */
  schema: JsonSchema;
  /** The id of the agent, job or workflow that asks. Its log has the question's events. */
  asker: number;
}

interface QuestionProgress {
  announced?: boolean;
  answeredBy?: string;
  /** For an escalation: the message that took it to the plan's supervisor. */
  deliveryId?: string;
}

export type QuestionRecord = WorkRecord<QuestionSpec, QuestionProgress>;

/** Resolves to the reason for rejecting `answer`, or to undefined if it is valid. */
type AnswerValidator = (answer: unknown) => string | undefined | Promise<string | undefined>;

interface QuestionRequest {
  text: string;
  /** By default, the answer is a string. */
  schema?: JsonSchema | undefined;
  validate?: AnswerValidator | undefined;
}

declare module '../tree/work.ts' {
  interface WorkTypes {
    question: QuestionWork;
  }
}

/** A question for a person. It parks until it is answered, and succeeds with the answer as JSON text. */
export class QuestionWork
  extends Work<QuestionSpec, QuestionProgress, QuestionEvent, WorkContext>
  implements QuestionPort
{
  declare readonly parent: Work;
  /** Checks what `spec.schema` cannot express. It is not stored, so the parent sets it again after a restart. */
  validate: AnswerValidator | undefined;

  /** The question is `queued` until `start()`. Throws a `Refusal` if `text` or `schema` is invalid. */
  static create(
    parent: WorkWithContext,
    { text, schema = { type: 'string' }, validate }: QuestionRequest,
  ): QuestionWork {
    if (typeof text !== 'string' || text.trim() === '')
      throw new Refusal('invalid', "A question's text must be a non-blank string.");
    assertLength("The question's text", text, MAX_TEXT_CHARACTERS);
    getValidator(schema, "The question's schema");
    const { runtime } = parent;
    const spec = { text: runtime.redactor.redact(text), schema, asker: getAsker(parent).id };
    const name = `question: ${toHeadline(spec.text)}`;
    const record = runtime.tree.createRecord(parent, { kind: 'question', name, spec, progress: {} });
    const question = new QuestionWork(runtime, record, parent);
    question.validate = validate;
    return question.spawn();
  }

  protected get machine() {
    return questionMachine;
  }

  get isOpen(): boolean {
    return this.parkedOn === 'reply';
  }

  announce(): void {
    const { spec, progress } = this.record;
    if (progress.announced) return;
    progress.announced = true;
    getAsker(this.parent).log('question_asked', {
      questionId: `w${this.id}`,
      text: truncate(spec.text, PREVIEW_LENGTH.text),
    });
  }

  /** Validates `answer` and ends the question. Rejects with a `Refusal` if it is invalid or too late. */
  async answer(answer: unknown, answeredBy: string): Promise<void> {
    this.#assertOpen();
    const json = JSON.stringify(answer) as string | undefined;
    if (json === undefined) throw new Refusal('invalid', 'answer must be a JSON value.');
    assertLength('The answer', json, MAX_ANSWER_CHARACTERS);
    const check = checkOutput(this.record.spec.schema, json);
    const error = 'error' in check ? check.error : await this.validate?.(answer);
    if (error !== undefined)
      throw new Refusal('invalid', `The answer does not satisfy the question's schema: ${error}.`);
    this.accept(json, answeredBy);
  }

  /** Ends the question with `json`, which must already be valid. */
  accept(json: string, answeredBy: string): void {
    this.#assertOpen();
    const asker = getAsker(this.parent);
    if (asker.is('agent') && asker.record.progress.escalationId === this.id) {
      asker.record.progress.escalationId = undefined;
      asker.markDirty();
    }
    this.record.progress.answeredBy = answeredBy;
    this.send({ type: 'ANSWER', json });
  }

  #assertOpen(): void {
    if (!this.isOpen) throw createClosedRefusal(this.syncRecord());
  }

  protected override onEnded({ state, text }: Outcome): void {
    const { announced, answeredBy = null } = this.record.progress;
    if (!announced) return;
    const answer = state === 'succeeded' ? truncate(text, PREVIEW_LENGTH.text) : null;
    getAsker(this.parent).log('question_closed', { questionId: `w${this.id}`, answer, answeredBy });
  }
}

const getAsker = (parent: Work): Work => (parent.is('tool_call') ? parent.host : parent);

function assertLength(subject: string, text: string, limit: number): void {
  if (text.length > limit)
    throw new Refusal('too_large', `${subject} has ${text.length} characters, and the limit is ${limit}.`);
}

export const createClosedRefusal = ({ id, state }: WorkRecord): Refusal =>
  new Refusal('conflict', `Question w${id} was ${state === 'succeeded' ? 'already answered' : 'withdrawn'}.`);

/** Returns the ended record of question `id`. Cancelling `call` withdraws the question, also without cascade. */
async function waitForClosedQuestion(call: WorkTypes['tool_call'], id: number): Promise<QuestionRecord> {
  const { runtime, signal } = call;
  const question = runtime.tree.get(id);
  if (!question) {
    await runtime.store.committed(signal);
    return runtime.records.get(id) as QuestionRecord;
  }
  try {
    question.start();
    await call.parkWhile('reply', question.waitForEnd(signal));
    return question.record as QuestionRecord;
  } finally {
    if (call.isStopRequested && question.isLive) question.cancel('Its tool call was stopped.');
  }
}

/**
 * Parks `call` until its question is answered, and throws if it is withdrawn. A call that runs again after a
 * restart gets the question that it created before, even if that was answered in the meantime.
 */
export async function waitForAnswer(
  call: WorkTypes['tool_call'],
  createQuestion: () => QuestionWork,
): Promise<{ answer: unknown; question: QuestionRecord }> {
  const [existing] = call.runtime.records.selectWhere('parent = ?', call.id);
  const question = await waitForClosedQuestion(call, (existing ?? createQuestion()).id);
  const { state, text } = question.outcome as Outcome;
  if (state !== 'succeeded') throw new Error(`The question was withdrawn without an answer. ${text}`);
  return { answer: JSON.parse(text), question };
}
