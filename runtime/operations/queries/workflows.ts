import type { AnyStateNode, StateValue } from 'xstate';
import { z } from 'zod';
import { Refusal } from '../../lib/refusal.ts';
import { listActiveStates, listLeafStates } from '../../lib/state-value.ts';
import { toHeadline } from '../../lib/text.ts';
import { type Caller, canSee, canUseWorkflow, getOwnerScope } from '../../tree/caller.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { WorkflowDefinition } from '../../work/workflow/definition.ts';
import { isWorkflow, readSnapshot, toDisplayValue, type WorkflowRecord } from '../../work/workflow/record.ts';
import { deserialize } from '../../work/workflow/serialization.ts';
import { assertWorkflowRun, MachineState } from '../commands/workflows.ts';
import type { OperationContext } from '../context.ts';
import { loadEvents } from '../history/queries.ts';
import type { EventQuery } from './events.ts';
import { type CursorPage, takePageById } from './page.ts';
import { Row, toRow } from './rows.ts';
import { Detail, toDetail } from './tasks.ts';

const WorkflowSnapshotView = MachineState.extend({
  /** The paths of the active leaf states. */
  states: z.array(z.string()),
  /** The external event types for which an active state has a transition. Guards are not evaluated. */
  accepts: z.array(z.string()),
  timers: z.array(z.object({ event: z.string(), due_at_unix_ms: z.number() })),
  /** The active actors. One that runs as a work item has a `work_id`. */
  invocations: z.array(z.object({ id: z.string(), name: z.string(), work_id: z.string().optional() })),
});
type WorkflowSnapshotView = z.infer<typeof WorkflowSnapshotView>;

export const RunDetail = Detail.extend({
  work_id: z.string(),
  input: z.unknown().optional(),
  snapshot: WorkflowSnapshotView.optional(),
});
export type RunDetail = z.infer<typeof RunDetail>;

export const WorkflowRunRow = Row.extend({ states: z.array(z.string()) });
export type WorkflowRunRow = z.infer<typeof WorkflowRunRow>;

export const TransitionView = z.object({
  seq: z.number(),
  at_unix_ms: z.number(),
  attempt: z.number(),
  event: z.string(),
  /** A preview of the event's fields, or of an actor's error. */
  data: z.string().optional(),
  states: z.array(z.string()),
});
export type TransitionView = z.infer<typeof TransitionView>;

/** Returns the definition of `name`. One that the caller may not use is reported unknown. */
export function resolveWorkflow(
  { workflows }: OperationContext,
  caller: Caller,
  name: string,
): WorkflowDefinition {
  const definition = canUseWorkflow(caller, name) && workflows.get(name);
  if (definition) return definition;
  throw new Refusal('unknown', `There is no workflow named "${toHeadline(name)}".`);
}

/** The declared event types, or else those that the machine names. */
export const listEventTypes = ({ events, machine }: WorkflowDefinition): string[] =>
  events ? Object.keys(events) : machine.events.filter((type: string) => !/^xstate\.|\*$/.test(type));

/** The event descriptors of `node` and its active descendants. `value` may name a state that was removed. */
function listDescriptors(node: AnyStateNode | undefined, value: StateValue = {}): string[] {
  const children = typeof value === 'string' ? { [value]: undefined } : value;
  const nested = Object.entries(children).flatMap(([name, inner]) =>
    listDescriptors(node?.states[name], inner),
  );
  return [...(node?.ownEvents ?? []), ...nested];
}

function listAcceptedEvents(definition: WorkflowDefinition, value: StateValue): string[] {
  const descriptors = listDescriptors(definition.machine.root, value);
  return listEventTypes(definition).filter((type) =>
    descriptors.some((descriptor) =>
      descriptor.endsWith('*') ? `${type}.`.startsWith(descriptor.slice(0, -1)) : descriptor === type,
    ),
  );
}

function toSnapshotView(
  runtime: OperationContext,
  record: WorkflowRecord,
  row: Row,
): WorkflowSnapshotView | undefined {
  const snapshot = readSnapshot(runtime, record);
  if (!snapshot) return undefined;
  const takesEvents = record.endedAt === null && !record.stop && row.parked_on !== 'version';
  const definition = takesEvents && runtime.workflows.get(record.spec.workflow);
  return {
    ...snapshot,
    states: listLeafStates(snapshot.value),
    accepts: definition ? listAcceptedEvents(definition, snapshot.value) : [],
    invocations: snapshot.invocations.map(({ id, src, work_id }) => ({
      id,
      name: src.startsWith('xstate.invoke.') ? id : src,
      work_id,
    })),
  };
}

export function toRunDetail(runtime: OperationContext, record: WorkRecord): RunDetail {
  const detail = { ...toDetail(runtime, record), work_id: `w${record.id}` };
  if (!isWorkflow(record)) return detail;
  return {
    ...detail,
    input: toDisplayValue(runtime.redactor, deserialize(record.spec.input)),
    snapshot: toSnapshotView(runtime, record, detail),
  };
}

export const listLiveRuns = ({ tree }: OperationContext, caller: Caller): WorkflowRecord[] =>
  tree
    .listLive()
    .map(({ record }) => record)
    .filter(isWorkflow)
    .filter((record) => canSee(caller, record))
    .toArray();

interface RunQuery {
  before: number;
  limit: number;
  live: boolean;
  /** The path of a state. It implies `live`. */
  state?: string | undefined;
  key?: string | undefined;
}

function selectRuns(
  runtime: OperationContext,
  caller: Caller,
  workflow: string,
  { before, live, state, key }: RunQuery,
): Iterable<WorkflowRecord> {
  if (live || state !== undefined) {
    return listLiveRuns(runtime, caller)
      .filter(
        ({ id, spec }) =>
          id < before && spec.workflow === workflow && (key === undefined || spec.key === key),
      )
      .filter(({ progress }) => state === undefined || listActiveStates(progress.value).includes(state))
      .sort((a, b) => b.id - a.id);
  }
  return runtime.records.selectWhere(
    `kind = 'workflow' AND spec ->> 'workflow' = @workflow ${key === undefined ? '' : "AND spec ->> 'key' = @key"}
       AND id < @before AND (@owner IS NULL OR owner = @owner) ORDER BY id DESC`,
    { workflow, key, before, owner: getOwnerScope(caller) },
  ) as Iterable<WorkflowRecord>;
}

/** The runs of `workflow` at any depth of the tree, newest first. */
export const listWorkflowRuns = (
  runtime: OperationContext,
  caller: Caller,
  workflow: string,
  query: RunQuery,
): CursorPage<WorkflowRunRow> =>
  takePageById(selectRuns(runtime, caller, workflow, query), query.limit, (record) => ({
    ...toRow(runtime, record),
    states: listLeafStates(record.progress.value),
  }));

export async function loadTransitions(
  runtime: OperationContext,
  caller: Caller,
  record: WorkRecord,
  query: EventQuery,
): Promise<CursorPage<TransitionView>> {
  assertWorkflowRun(record);
  const { items, next } = await loadEvents(runtime, caller, record, {
    ...query,
    type: 'workflow_transition',
  });
  const transitions = items
    .filter((event) => event.type === 'workflow_transition')
    .map(({ seq, ts, attempt, payload }) => ({
      seq,
      at_unix_ms: ts,
      attempt,
      event: payload.event,
      data: payload.detail,
      states: listLeafStates(payload.value),
    }));
  return { items: transitions, next };
}
