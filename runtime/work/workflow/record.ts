import type { StateValue } from 'xstate';
import { parseJson } from '../../lib/json.ts';
import type { Redactor } from '../../lib/redaction.ts';
import type { WorkRecord } from '../../tree/record.ts';
import { deserialize, toJsonText } from './serialization.ts';
import { listActors, parseSnapshot } from './snapshot.ts';

export interface WorkflowSpec {
  workflow: string;
  /** The validated input, serialized. */
  input: string;
  key?: string | undefined;
  /** The number of ancestor agents and workflows. */
  depth: number;
  timeoutSeconds?: number | undefined;
}

export interface WorkflowProgress {
  /** The version of the definition that stored `snapshot`. */
  version: number;
  /** The last good snapshot, serialized. Absent until the machine has started. */
  snapshot?: string | undefined;
  /** The state value of `snapshot`, which listings read without parsing it. */
  value?: StateValue | undefined;
  /** The deadline of the first timer, in Unix milliseconds. */
  wakeAt?: number | undefined;
  paused?: boolean | undefined;
  /** Work items up to this id belong to an earlier attempt, so those that did not succeed run again. */
  lastRetriedId?: number | undefined;
}

export type WorkflowRecord = WorkRecord<WorkflowSpec, WorkflowProgress>;

export const isWorkflow = (record: WorkRecord): record is WorkflowRecord => record.kind === 'workflow';

/** The key of a live run in `WorkContext.workflowKeys`. */
export const toRunKey = (owner: string | null, workflow: string, key: string): string =>
  JSON.stringify([owner, workflow, key]);

/** Converts `value` to JSON data without secrets. */
export const toDisplayValue = (redactor: Redactor, value: unknown): unknown =>
  JSON.parse(redactor.redactJson(toJsonText(value)));

/** The run's input as JSON text. Undefined if it has none. */
export function readInputText(
  { redactor }: { redactor: Redactor },
  { spec }: WorkflowRecord,
): string | undefined {
  const input = deserialize(spec.input);
  return input === undefined ? undefined : redactor.redactJson(toJsonText(input));
}

export const getWorkflowOutput = ({ outcome }: WorkflowRecord): unknown =>
  outcome?.state === 'succeeded' ? parseJson(outcome.text) : undefined;

/** The stored snapshot of a live or ended run, as JSON data. Undefined if its machine never started. */
export function readSnapshot({ redactor }: { redactor: Redactor }, { progress, endedAt }: WorkflowRecord) {
  if (progress.snapshot === undefined) return undefined;
  const snapshot = parseSnapshot(progress.snapshot);
  const isLive = endedAt === null;
  return {
    value: snapshot.value,
    context: toDisplayValue(redactor, snapshot.context),
    timers: (isLive ? snapshot.timers : []).map(({ event, dueAt }) => ({
      event: event.type,
      due_at_unix_ms: dueAt,
    })),
    invocations: (isLive ? listActors(snapshot) : []).map(({ path, src, workId }) => ({
      id: path.join('/'),
      src,
      work_id: workId === undefined ? undefined : `w${workId}`,
    })),
  };
}
