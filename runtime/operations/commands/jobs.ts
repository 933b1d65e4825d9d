import { isAgent, getThreadId } from '../../work/agent/record.ts';
import { type SpawnOptions, resolveRootBudget, type RunRequest, spawnAgent } from '../../work/agent/spawn.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../context.ts';
import { toHeadline } from '../../lib/text.ts';
import { assertDirectCallAllowed } from '../../work/agent/restrictions.ts';
import { validateCall } from '../../work/tool.ts';
import { type JobSpec, JobWork } from '../../work/job.ts';
import type { JobKind, WorkRecord } from '../../tree/record.ts';
import { isWorkflow, toRunKey } from '../../work/workflow/record.ts';
import type { Work, WorkTypes } from '../../tree/work.ts';
import type { Caller } from '../../tree/caller.ts';
import { formatKillReason, type KillReport, killTrees } from './kill.ts';
import { resolveRecord } from './address.ts';

/** Starts a root agent: a run, or a job if `options.job` is set. */
export function startAgent(
  runtime: OperationContext,
  request: RunRequest,
  options: SpawnOptions & { caller: Caller },
): Work {
  const agent = spawnAgent(runtime, request, options);
  agent.start();
  return agent;
}

/** Starts a job that calls one tool. */
export function startToolJob(
  runtime: OperationContext,
  caller: Caller,
  spec: JobSpec,
  job: { kind: JobKind; label: string },
): Work {
  assertDirectCallAllowed(caller, spec.tool);
  validateCall(runtime, spec.tool, spec.args);
  runtime.tree.assertCapacity(null, runtime.settings.config.limits);
  const record = runtime.tree.createRecord(null, {
    kind: 'job',
    job: job.kind,
    name: job.label,
    spec,
    progress: {},
    budget: resolveRootBudget(runtime, caller, undefined),
    caller: caller.role === 'operator' ? undefined : caller,
  });
  const work = new JobWork(runtime, record, null).spawn();
  work.start();
  return work;
}

export function resolveJob(runtime: OperationContext, caller: Caller, address: string): WorkRecord {
  try {
    const record = resolveRecord(runtime, caller, address);
    if (record.job) return record;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
  throw new Refusal('unknown', `There is no job "${toHeadline(address)}".`);
}

/** Always cascades, even if the job itself has finished. */
export function cancelJob(
  runtime: OperationContext,
  caller: Caller,
  { id }: WorkRecord,
): Promise<KillReport['targets']> {
  const work = runtime.tree.get(id);
  return killTrees(work ? [work] : [], true, formatKillReason(caller));
}

function findRetryObstacle(runtime: OperationContext, record: WorkRecord): string | undefined {
  if (!(isAgent(record) || isWorkflow(record)) || record.parent !== null)
    return 'only an agent or a workflow with no parent can be';
  if (record.state !== 'failed') return `its state is ${record.state}, not failed`;
  if (isWorkflow(record)) {
    const { workflow, key } = record.spec;
    const holder = key !== undefined && runtime.workflowKeys.get(toRunKey(record.owner, workflow, key));
    return holder ? `the live run w${holder.id} has its key` : undefined;
  }
  const thread = getThreadId(record);
  const [lastMessage] = runtime.messages.selectWhere('thread = ? ORDER BY id DESC LIMIT 1', thread);
  const hasMovedOn =
    runtime.turns.getActiveTurn(thread) ||
    (lastMessage && record.progress.prompted && lastMessage.work !== record.id);
  return hasMovedOn ? 'its conversation has moved on. Send the message again instead' : undefined;
}

/** Resumes a failed job or run from its transcript or last snapshot, as a new attempt with the same id. */
export function retryRun(runtime: OperationContext, record: WorkRecord, topUpUsd = 0): Work {
  const obstacle = findRetryObstacle(runtime, record);
  if (obstacle) throw new Refusal('conflict', `w${record.id} cannot be retried: ${obstacle}.`);
  const work = (runtime.tree.get(record.id) ?? runtime.workKinds.create(record, null).restore()) as WorkTypes[
    'agent' | 'workflow'];
  if (record.budget) record.budget = { ...record.budget, usd: record.budget.usd + topUpUsd };
  work.retryRun();
  return work;
}
