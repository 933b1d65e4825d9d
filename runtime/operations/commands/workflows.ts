import type { StateValue } from 'xstate';
import { z } from 'zod';
import { Refusal } from '../../lib/refusal.ts';
import { toHeadline } from '../../lib/text.ts';
import { type Caller, canUseWorkflow } from '../../tree/caller.ts';
import type { WorkRecord } from '../../tree/record.ts';
import { RunMetadata } from '../../tree/run-metadata.ts';
import type { Work } from '../../tree/work.ts';
import { RunRequest } from '../../work/agent/spawn.ts';
import { isWorkflow, readSnapshot, toRunKey, type WorkflowRecord } from '../../work/workflow/record.ts';
import { toJsonText } from '../../work/workflow/serialization.ts';
import { spawnWorkflow } from '../../work/workflow/spawn.ts';
import type { OperationContext } from '../context.ts';
import {
  acceptWork,
  assertAccepting,
  createUnstoredError,
  type IdempotencyKey,
  lookUpKey,
} from './accept.ts';
import { resolveRecord } from './address.ts';

export const WorkflowRequest = RunRequest.pick({ budget_usd: true, timeout_seconds: true }).extend({
  ...RunMetadata.shape,
  workflow: z.string().max(200).describe("One of the app's workflows, in place of task."),
  input: z.unknown().optional().describe("The input of the workflow's machine."),
  key: z
    .string()
    .min(1)
    .max(256)
    .optional()
    .describe("If one of the caller's live runs of this workflow has this key, it is returned instead."),
});
export type WorkflowRequest = z.infer<typeof WorkflowRequest>;

export const ExternalEvent = z.looseObject({ type: z.string().min(1).max(200) });
export type ExternalEvent = z.infer<typeof ExternalEvent>;

export const MachineState = z.object({
  value: z.union([z.string(), z.record(z.string(), z.unknown())]) as z.ZodType<StateValue>,
  context: z.unknown(),
});

export const EventReceipt = z.object({
  outcome: z.enum(['processed', 'ignored']),
  snapshot: MachineState,
  /** Set if the run has failed or was killed. `snapshot` is then its last valid one. */
  error: z.string().optional(),
});
export type EventReceipt = z.infer<typeof EventReceipt>;

/** Starts a root workflow run, or a job if `options.job` is set. */
export function startWorkflow(
  runtime: OperationContext,
  request: WorkflowRequest,
  options: Parameters<typeof spawnWorkflow>[2],
): Work {
  const run = spawnWorkflow(runtime, { ...request, input: request.input ?? undefined }, options);
  run.start();
  return run;
}

/** Resolves, once it is committed, to the caller's live run with `request.key`, or else to a new run. */
export async function acceptWorkflow(
  runtime: OperationContext,
  caller: Caller,
  idempotencyKey: IdempotencyKey | undefined,
  request: WorkflowRequest,
): Promise<WorkRecord> {
  const { workflow, key, user } = request;
  if (!canUseWorkflow(caller, workflow)) {
    throw new Refusal(
      'forbidden',
      `This token may not start the workflow "${toHeadline(workflow)}". Its workflows: ${caller.workflows?.join(', ') || 'none'}. An operator can create a token with --workflows.`,
    );
  }
  const existing =
    key === undefined ? undefined : runtime.workflowKeys.get(toRunKey(caller.owner, workflow, key));
  const getRun = () => {
    if (existing && user !== undefined && user !== existing.record.user)
      throw new Refusal(
        'conflict',
        'A live run with this key does not belong to this user. Use another key.',
      );
    return existing ?? startWorkflow(runtime, request, { caller });
  };
  return acceptWork(runtime, caller, idempotencyKey, getRun, { isShared: existing !== undefined });
}

export function assertWorkflowRun(record: WorkRecord): asserts record is WorkflowRecord {
  if (!isWorkflow(record)) throw new Refusal('conflict', `w${record.id} is not a workflow run.`);
}

/**
 * Delivers `event`, and resolves once its effect is committed. A request that repeats `idempotencyKey`
 * receives the first outcome with the current snapshot, unless the event failed a run that was then retried.
 */
export async function sendWorkflowEvent(
  runtime: OperationContext,
  caller: Caller,
  address: string,
  event: ExternalEvent,
  idempotencyKey: string | undefined,
): Promise<EventReceipt> {
  const record = resolveRecord(runtime, caller, address);
  assertWorkflowRun(record);
  const work = runtime.tree.get(record.id);
  const run = work?.is('workflow') ? work : undefined;
  // The fingerprint has the run's id, not `address`, of which there are several forms.
  const entry = idempotencyKey
    ? lookUpKey(runtime, caller, { key: idempotencyKey, request: [record.id, toJsonText(event)] })
    : undefined;

  let outcome = entry?.existing?.outcome;
  if (!outcome || (outcome === 'discarded' && !(run?.syncRecord() ?? record).stop)) {
    assertAccepting(runtime);
    if (!run)
      throw new Refusal('conflict', `w${record.id} accepts no events: it has ended (${record.state}).`);
    outcome = run.sendEvent(event);
    if (entry)
      runtime.idempotencyKeys.put(entry.key, { fingerprint: entry.fingerprint, work: run.id, outcome });
  }

  // Read before the wait, so that the receipt shows nothing that a later commit stores.
  const { value = {}, context } = run?.getState() ?? readSnapshot(runtime, record) ?? {};
  const error = (run?.syncRecord() ?? record).stop?.reason;
  if (!(await runtime.store.tryCommit())) throw createUnstoredError(runtime, record);
  return { outcome: outcome === 'ignored' ? outcome : 'processed', snapshot: { value, context }, error };
}
