import { z } from 'zod';
import { Refusal } from '../../lib/refusal.ts';
import { type Caller, canSee } from '../../tree/caller.ts';
import { parseOutput } from '../../work/agent/output-schema.ts';
import { createClosedRefusal, type QuestionRecord, type QuestionWork } from '../../work/question.ts';
import type { WorkContext } from '../../work/types.ts';
import { type CursorPage, takePageById } from '../queries/page.ts';
import { findRecord, resolveRecord } from './address.ts';

export const Question = z.object({
  /** The question's `w` number. */
  id: z.string(),
  text: z.string(),
  /** The JSON Schema of the answer. */
  schema: z.record(z.string(), z.unknown()),
  state: z.enum(['open', 'answered', 'withdrawn']),
  answer: z.unknown().optional(),
  /** `operator`, `supervisor`, or an owner such as `token:NAME`. */
  answered_by: z.string().optional(),
  /** The question's ancestors, from the root to the agent or workflow that asks. */
  lineage: z.array(z.object({ id: z.string(), name: z.string() })),
  asked_at_unix_ms: z.number(),
});
export type Question = z.infer<typeof Question>;

function getLineage(runtime: WorkContext, id: number | null): Question['lineage'] {
  const record = id === null ? undefined : findRecord(runtime, id);
  return record ? [...getLineage(runtime, record.parent), { id: `w${id}`, name: record.name }] : [];
}

export function toQuestion(runtime: WorkContext, record: QuestionRecord): Question {
  const { id, spec, progress, outcome, startedAt } = record;
  const isAnswered = outcome?.state === 'succeeded';
  return {
    id: `w${id}`,
    text: spec.text,
    schema: spec.schema,
    state: isAnswered ? 'answered' : outcome ? 'withdrawn' : 'open',
    answer: isAnswered ? parseOutput(outcome.text) : undefined,
    answered_by: progress.answeredBy,
    lineage: getLineage(runtime, spec.asker),
    asked_at_unix_ms: startedAt,
  };
}

function resolveQuestion(runtime: WorkContext, caller: Caller, address: string): QuestionRecord {
  const record = resolveRecord(runtime, caller, address);
  if (record.kind === 'question') return record as QuestionRecord;
  throw new Refusal('unknown', `${address} is not a question. "troupe questions" lists the open ones.`);
}

export const getQuestion = (runtime: WorkContext, caller: Caller, address: string): Question =>
  toQuestion(runtime, resolveQuestion(runtime, caller, address));

/** The open questions that `caller` can see, oldest first. `under` keeps those below one item. */
export function findOpenQuestions(runtime: WorkContext, caller: Caller, under?: string): QuestionWork[] {
  const { tree } = runtime;
  const items =
    under === undefined
      ? tree.listAll()
      : (tree.get(resolveRecord(runtime, caller, under).id)?.getSubtree() ?? []).values();
  return items
    .filter((work) => work.is('question'))
    .filter(({ isOpen, record }) => isOpen && canSee(caller, record))
    .toArray()
    .sort((a, b) => a.id - b.id);
}

export function listQuestions(
  runtime: WorkContext,
  caller: Caller,
  { after, limit, under }: { after: number; limit: number; under?: string | undefined },
): CursorPage<Question> & { total: number } {
  const open = findOpenQuestions(runtime, caller, under);
  const remaining = open.filter(({ id }) => id > after);
  const page = takePageById(remaining, limit, ({ record }) => toQuestion(runtime, record));
  return { ...page, total: open.length };
}

export async function answerQuestion(
  runtime: WorkContext,
  caller: Caller,
  address: string,
  answer: unknown,
): Promise<Question> {
  const record = resolveQuestion(runtime, caller, address);
  const question = runtime.tree.get(record.id);
  if (!question?.is('question')) throw createClosedRefusal(record);
  await question.answer(answer, caller.owner ?? 'operator');
  return toQuestion(runtime, question.record);
}
