import { type AgentProfile, resolveProfile } from '../../work/agent/profile.ts';
import { getExecutorProvider } from '../../work/agent/agent.ts';
import type { Settings } from '../../config/settings.ts';
import { acceptWork, type IdempotencyKey } from '../../operations/commands/accept.ts';
import { OPERATOR } from '../../tree/caller.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../../operations/context.ts';
import type { WorkRecord } from '../../tree/record.ts';
import { createDefinition } from './definition.ts';
import { withExampleAgents } from './example/agents.ts';
import { createExample } from './example/repositories.ts';
import { formatProblem, type Plan, type Task } from './input/plan.ts';
import { readPlan } from './input/read-plan.ts';
import { PlanWork } from './plan.ts';
import type { PlanProgress, PlanSpec } from './record.ts';
import type { PlanRequest } from './requests.ts';
import { getDefaultArtifactsRoot } from './storage.ts';
import { createLock } from './supervisor.ts';

const MAX_REPORTED_PROBLEMS = 20;

async function readValidPlan(path: string, repo: string | undefined): Promise<Plan> {
  const { plan, problems } = await readPlan(path, { repo });
  if (problems.length > 0) {
    const reported = problems.slice(0, MAX_REPORTED_PROBLEMS).map(formatProblem);
    const more = problems.length > reported.length ? `\n…and ${problems.length - reported.length} more.` : '';
    throw new Refusal('invalid', `The plan cannot run:\n${reported.join('\n')}${more}`, {
      problems: reported,
    });
  }
  if (plan.tasks.every(({ done }) => done))
    throw new Refusal('conflict', `${plan.source} has nothing left to run: each of its tasks is done.`);
  return plan;
}

/** Returns an error message if the agents of `task` cannot run in its mode. Nodes get no files. */
function validatePlacement(
  plan: Plan,
  task: Task,
  worker: AgentProfile,
  reviewer: AgentProfile | null,
): string | null {
  if ((task.mode ?? worker.mode) !== 'remote') {
    if (task.labels) return 'has labels, which choose a node. Give it mode = "remote".';
    return reviewer && (task.mode ?? reviewer.mode) === 'remote'
      ? `has a remote reviewer, ${reviewer.name}, which cannot access the task's directory. Set its mode.`
      : null;
  }
  const program = [worker, reviewer].find((profile) => profile?.program);
  if (program)
    return `cannot be remote: the agent "${program.name}" is a program that runs beside the daemon.`;
  if (task.segments.length > 0) return 'cannot be remote: a node cannot reach its worktree. Set its mode.';
  if (plan.verify !== null)
    return 'cannot be remote: verify runs beside the daemon, and would not see its work.';
  return null;
}

function validateAgents(runtime: OperationContext, settings: Settings, plan: Plan & { agent: string }): void {
  const getProfile = (agent: string) => resolveProfile(settings, runtime.tools, { agent });
  for (const agent of [plan.agent, plan.reviewer, plan.supervisor]) if (agent !== null) getProfile(agent);
  for (const task of plan.tasks) {
    if (task.done || task.work.kind !== 'agent') continue;
    const worker = getProfile(task.agent ?? plan.agent);
    const reviewer = task.review > 0 ? getProfile(plan.reviewer ?? worker.name) : null;
    const placementError = validatePlacement(plan, task, worker, reviewer);
    if (placementError) throw new Refusal('invalid', `${task.id} ${placementError}`);
    if ((task.mode ?? worker.mode) === 'remote') getExecutorProvider(runtime, 'remote').assertAvailable?.();
  }
}

/** Validates the request and the plan, then starts the plan. */
export async function launchPlan(
  runtime: OperationContext,
  request: PlanRequest,
  idempotencyKey: IdempotencyKey | undefined,
): Promise<WorkRecord> {
  const { path, example = false } = request;
  const settings = example ? withExampleAgents(runtime.settings) : runtime.settings;
  const parsed = await readValidPlan(path ?? (await createExample(settings.workspace)), request.repo);
  const plan = {
    ...parsed,
    lanes: request.lanes ?? parsed.lanes,
    agent: request.agent ?? parsed.agent ?? settings.defaultAgent,
    budgetUsd: request.budget_usd ?? parsed.budgetUsd,
  };
  validateAgents(runtime, settings, plan);
  const total = plan.tasks.filter(({ done }) => !done).length;
  const { limits } = settings.config;
  if (total > limits.max_batch)
    throw new Refusal(
      'limit',
      `The plan has ${total} tasks, and limits.max_batch allows ${limits.max_batch}.`,
    );

  const artifacts = request.artifacts ?? getDefaultArtifactsRoot(runtime);
  const record = runtime.tree.createRecord<PlanSpec, PlanProgress>(null, {
    kind: 'batch',
    variant: 'plan',
    name: `plan: ${plan.name}`,
    spec: { lanes: plan.lanes, source: plan.source, artifacts, example },
    progress: {
      total,
      ended: { succeeded: 0, failed: 0, cancelled: 0 },
      skipped: [],
      lock: createLock('supervisor'),
      supervisorTurns: 0,
      mailedAt: {},
    },
    budget: plan.budgetUsd === null ? undefined : { usd: plan.budgetUsd, explicit: true },
  });
  const batchId = record.ref ?? '';
  record.attribution = { batchId };
  const definition = await createDefinition(runtime, plan, batchId);

  return acceptWork(runtime, OPERATOR, idempotencyKey, () => {
    runtime.store.write('INSERT INTO plans VALUES (?, ?)', record.id, JSON.stringify(definition));
    const work = new PlanWork(runtime, record, definition).spawn();
    work.start();
    return work;
  });
}
