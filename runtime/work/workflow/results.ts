import type { ExitClass } from '../../../machines/types.ts';
import { truncateWithNote } from '../../lib/text.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { WorkTable } from '../../tree/tables/records.ts';
import type { BatchProgress, BatchSpec } from '../batch.ts';
import type { ActorDescriptor } from './actors.ts';
import { isWorkflow } from './record.ts';
import { parseWithSchema } from './schemas.ts';
import { describeError, deserialize } from './serialization.ts';
import { parseSnapshot } from './snapshot.ts';
import type { StepRecord } from './step.ts';

/* Converts the record of an ended work item to the output or error of its invocation. */

export interface InvokedBatchSpec extends BatchSpec {
  /** In input order. After a retry, the members that had succeeded belong to an earlier batch. */
  memberIds: number[];
}

export type InvokedBatchRecord = WorkRecord<InvokedBatchSpec, BatchProgress>;

/** The error of an invocation whose work item failed or was killed. */
export class InvocationError extends Error {
  override name = 'InvocationError';

  constructor(
    message: string,
    readonly exitClass: ExitClass,
    /** The `w` number of the work item. */
    readonly workId: string,
  ) {
    super(message);
  }
}

export function settle(read: () => unknown): PromiseSettledResult<unknown> {
  try {
    return { status: 'fulfilled', value: read() };
  } catch (reason) {
    return { status: 'rejected', reason };
  }
}

function readText({ id, outcome }: WorkRecord): string {
  if (outcome?.state === 'succeeded') return outcome.text;
  throw new InvocationError(outcome?.text ?? 'It has not ended.', outcome?.exitClass ?? 'unknown', `w${id}`);
}

export function getRecord(records: WorkTable, id: number): WorkRecord {
  const record = records.get(id);
  if (!record) throw new Error(`The snapshot refers to w${id}, which is not in the database.`);
  return record;
}

/** Returns the output of an item other than a batch, or throws its error. */
export function readOutput(record: WorkRecord, descriptor: ActorDescriptor | undefined): unknown {
  const text = readText(record);
  if (isWorkflow(record)) return parseSnapshot(record.progress.snapshot ?? '').output;
  try {
    if (record.kind === 'step') return deserialize((record as StepRecord).progress.output ?? '');
    if (!descriptor?.output && record.kind !== 'question') return text;
    return parseWithSchema(descriptor?.output, JSON.parse(text), `output of w${record.id}`);
  } catch (error) {
    throw new InvocationError(describeError(error), 'invalid_output', `w${record.id}`);
  }
}

/** Reads the members from the database, so their ends must be committed. */
export function readBatchOutput(
  records: WorkTable,
  batch: InvokedBatchRecord,
  descriptor: ActorDescriptor & { kind: 'batch' },
): unknown[] {
  readText(batch);
  const results = batch.spec.memberIds.map((id) =>
    settle(() => readOutput(getRecord(records, id), descriptor)),
  );
  if (descriptor.settled) return results;
  const errors = results.flatMap((result) =>
    result.status === 'rejected' ? [result.reason as InvocationError] : [],
  );
  const [first] = errors;
  if (!first) return results.map((result) => (result as PromiseFulfilledResult<unknown>).value);
  const index = results.findIndex(({ status }) => status === 'rejected');
  const message = `${errors.length} of ${results.length} tasks did not succeed. The first is tasks[${index}] (${first.workId}): ${truncateWithNote(first.message, 1000)}`;
  throw Object.assign(new InvocationError(message, first.exitClass, `w${batch.id}`), { results });
}
