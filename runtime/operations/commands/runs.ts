import type { z } from 'zod';
import { parse } from '../../lib/parse.ts';
import type { Caller } from '../../tree/caller.ts';
import type { WorkRecord } from '../../tree/record.ts';
import { RunRequest } from '../../work/agent/spawn.ts';
import type { OperationContext } from '../context.ts';
import { acceptWork, type IdempotencyKey } from './accept.ts';
import { startAgent } from './jobs.ts';
import { acceptWorkflow, WorkflowRequest } from './workflows.ts';

/** The fields of both kinds of run. A union would report the errors of the kind that was not meant. */
export const AnyRunRequest = RunRequest.extend(WorkflowRequest.shape)
  .partial({ task: true, workflow: true })
  .refine(
    ({ task, workflow }) => (task === undefined) !== (workflow === undefined),
    'needs exactly one of task and workflow',
  );

/** Starts an agent or a workflow, and resolves once it is committed. Refuses the other kind's fields. */
export function acceptRun(
  runtime: OperationContext,
  caller: Caller,
  idempotencyKey: IdempotencyKey | undefined,
  fields: z.infer<typeof AnyRunRequest>,
): Promise<WorkRecord> {
  if (fields.workflow !== undefined)
    return acceptWorkflow(runtime, caller, idempotencyKey, parse(WorkflowRequest, fields, 'workflow run'));
  const request = parse(RunRequest, fields, 'agent run');
  return acceptWork(runtime, caller, idempotencyKey, () => startAgent(runtime, request, { caller }));
}
