import { z } from 'zod';
import type { Budget } from '../../tree/budget/spend.ts';
import { Labels, Mode, OnBudget } from '../../config/schema.ts';
import type { Caller } from '../../tree/caller.ts';
import { NonBlankText } from '../../lib/parse.ts';
import { Refusal } from '../../lib/refusal.ts';
import { resolveDepth } from '../depth.ts';
import type { WorkContext } from '../types.ts';
import { toHeadline } from '../../lib/text.ts';
import { resolveRequestedWorkspace, WorkspacePath } from '../workspace/requested.ts';
import { assignWorktree, Isolation } from '../workspace/worktree-plan.ts';
import { assertOverridesAllowed } from './restrictions.ts';
import type { Attribution, JobKind } from '../../tree/record.ts';
import { RunMetadata } from '../../tree/run-metadata.ts';
import type { Work } from '../../tree/work.ts';
import { type AgentWork, getExecutorProvider, getInheritedPermissions } from './agent.ts';
import { hasKnownPrice, isUnderExplicitBudget, formatUnpricedError } from './call-plan.ts';
import { getValidator } from './output-schema.ts';
import { resolveProfile } from './profile.ts';
import { ACP_VARIANT, type AgentProgress, type AgentSpec } from './record.ts';

/** The options that a client or a parent agent can set for a new run. */
export const RunRequest = z.object({
  task: NonBlankText.describe('What the sub-agent is to do. It sees nothing else of this conversation.'),
  agent: z.string().max(200).optional().describe('A configured agent. By default, the same as its parent.'),
  model: z.string().max(200).optional().describe("provider/model, in place of the agent's own."),
  mode: Mode.optional().describe(
    'Where it runs: in the daemon (task), in a process of its own, or on a remote node.',
  ),
  labels: Labels.optional().describe('In remote mode: the labels that its node must have.'),
  restarts: z
    .int()
    .nonnegative()
    .max(10)
    .optional()
    .describe('How often it may continue after losing its process or node.'),
  timeout_seconds: z.number().positive().max(2_000_000).optional(),
  budget_usd: z.number().nonnegative().optional().describe('The most that it and its descendants may spend.'),
  on_budget: OnBudget.optional().describe('At the end of the budget: fail, or park until it is topped up.'),
  output_schema: z
    .record(z.string(), z.unknown())
    .optional()
    .describe('A JSON Schema. The result is then a JSON value that satisfies it.'),
  ...RunMetadata.shape,
  workspace: WorkspacePath.optional(),
  isolation: Isolation.optional(),
});
export type RunRequest = z.infer<typeof RunRequest>;

/** The position of a new agent in the tree, and the options that only the runtime can set. */
export interface SpawnOptions {
  parent?: Work;
  /** Used only if there is no `parent`. */
  caller?: Caller;
  job?: { kind: JobKind; label: string };
  /** The thread id of the session, if the agent is one of its turns. */
  session?: number;
  attribution?: Attribution | undefined;
  /** Spec fields that a `RunRequest` cannot set. */
  assignment?: Pick<AgentSpec, 'workspace' | 'prompt' | 'grants' | 'readable' | 'probe'> & { name?: string };
}

/** Returns `requestedUsd`, which may not exceed the caller's limit, or else that limit or the default. */
export function resolveRootBudget(
  runtime: WorkContext,
  caller: Caller | undefined,
  requestedUsd: number | undefined,
): Budget {
  const allowed = caller?.budgetUsd;
  if (requestedUsd !== undefined && allowed !== undefined && requestedUsd > allowed) {
    throw new Refusal('forbidden', `This token may spend at most $${allowed} on a job.`);
  }
  const usd = requestedUsd ?? allowed;
  return { usd: usd ?? runtime.settings.config.limits.budget_usd, explicit: usd !== undefined };
}

export function assertAgentAllowed(caller: Caller | undefined, agent: string): void {
  if (caller?.agents && !caller.agents.includes(agent)) {
    throw new Refusal(
      'forbidden',
      `This token may not use the agent "${agent}". It may use: ${caller.agents.join(', ')}.`,
    );
  }
}

export function getDefaultAgent(
  { settings }: Pick<WorkContext, 'settings'>,
  caller: Caller | undefined,
): string {
  const allowed = caller?.agents;
  return allowed && !allowed.includes(settings.defaultAgent)
    ? (allowed[0] ?? settings.defaultAgent)
    : settings.defaultAgent;
}

const formatAcpBudgetError = (agent: string) =>
  `Agent "${agent}" is an ACP program that makes its own model calls, so a budget cannot be reserved for it. Omit budget_usd: the default budget then applies to the cost that it reports.`;

/** Adds a `queued` agent to the tree, or throws a Refusal. The caller must call `start`. */
export function spawnAgent(runtime: WorkContext, request: RunRequest, options: SpawnOptions): AgentWork {
  const { parent = null, job, session, attribution, assignment = {} } = options;
  const { settings } = parent ?? runtime;
  const { limits } = settings.config;
  const caller = parent ? parent.root.record.caller : options.caller;
  const ancestor = parent?.getLineage().find((work) => work.is('agent'));

  const depth = resolveDepth(parent, limits);
  runtime.tree.assertCapacity(parent, limits);

  const agent = request.agent ?? ancestor?.record.spec.agent ?? getDefaultAgent({ settings }, caller);
  assertAgentAllowed(caller, agent);
  const { user, metadata } = request;
  if (parent && (user ?? metadata) !== undefined)
    throw new Refusal('invalid', 'A sub-agent has the "user" and "metadata" of its root. Leave them out.');
  assertOverridesAllowed(caller, request, settings.agents.get(agent));
  if (request.workspace !== undefined && ancestor)
    throw new Refusal('forbidden', `A sub-agent uses its parent's workspace. Leave "workspace" out.`);
  const workspace = request.workspace
    ? resolveRequestedWorkspace(runtime.dataDir, caller, request.workspace)
    : (assignment.workspace ?? ancestor?.record.spec.workspace);
  const { name, prompt, grants, probe } = assignment;
  const readable = assignment.readable ?? ancestor?.record.spec.readable;
  const onBudget = request.on_budget ?? ancestor?.record.spec.onBudget;
  const profileOptions = {
    agent,
    model: request.model,
    onBudget,
    restarts: request.restarts,
    prompt,
    grants,
    readable,
    probe,
  };
  const profile = resolveProfile(settings, runtime.tools, profileOptions, getInheritedPermissions(parent));

  if (request.output_schema) getValidator(request.output_schema);
  const requestedUsd = request.budget_usd;
  const ownBudget = requestedUsd === undefined ? undefined : { usd: requestedUsd, explicit: true };
  const budget = parent ? ownBudget : resolveRootBudget(runtime, caller, requestedUsd);
  const { program } = profile;
  const isPriced = profile.models[0] !== undefined && hasKnownPrice(profile.models[0]);
  if (!isPriced && (budget?.explicit || isUnderExplicitBudget(parent)))
    throw new Refusal('invalid', program ? formatAcpBudgetError(agent) : formatUnpricedError(profile.model));

  if (program && request.mode === 'remote')
    throw new Refusal('invalid', `Agent "${agent}" is an ACP program, which cannot run in mode "remote".`);
  if (program && !runtime.workKinds.has(ACP_VARIANT))
    throw new Refusal(
      'invalid',
      `Agent "${agent}" is an ACP program, but the acp extension is not installed.`,
    );
  // An ACP program is already a separate process, so it needs no worker.
  const mode = program ? 'task' : (request.mode ?? profile.mode);
  if (mode === 'remote' && request.workspace)
    throw new Refusal('invalid', `workspace is on the daemon's machine, so the mode cannot be "remote".`);
  if (mode !== 'task') getExecutorProvider(runtime, mode).assertAvailable?.();
  const record = runtime.tree.createRecord<AgentSpec, AgentProgress>(parent, {
    kind: 'agent',
    variant: program && ACP_VARIANT,
    job: job?.kind ?? null,
    name:
      name ?? job?.label ?? `sub-agent${mode === 'task' ? '' : ` (${mode})`}: ${toHeadline(request.task)}`,
    spec: {
      agent,
      model: request.model,
      onBudget,
      restarts: request.restarts,
      prompt,
      grants,
      readable,
      probe,
      role: job ? 'job' : 'run',
      task: request.task,
      mode,
      labels: request.labels ?? profile.labels,
      depth,
      thread: session,
      session: session === undefined ? undefined : true,
      timeoutSeconds: request.timeout_seconds,
      workspace,
      outputSchema: request.output_schema,
    },
    // A spawn that was in progress when its parent was paused inherits the pause.
    progress: ancestor?.loop.pauseRequested ? { loop: { pauseRequested: true } } : {},
    budget,
    attribution,
    user,
    metadata,
    caller: parent || caller?.role === 'operator' ? undefined : caller,
  });
  const work = runtime.workKinds.create(record, parent) as AgentWork;
  if (request.isolation) assignWorktree(work);
  return work.spawn();
}
