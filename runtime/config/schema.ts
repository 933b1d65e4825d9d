import { z } from 'zod';
import { acpFields, validateAgentKind, withProgramAsModel } from './acp.ts';
import { ApprovalMode, PermissionsConfig } from './permission-rules.ts';
import { GenerationConfig, PlaybookConfig, ProviderConfig } from '../models/config.ts';
import { GrantedEnv, SandboxPolicy } from '../os/processes/config.ts';

const count = z.int().positive();
const usd = z.number().nonnegative();

export const Mode = z.enum(['task', 'process', 'remote']);
export type Mode = z.infer<typeof Mode>;

export const Labels = z.record(z.string(), z.string());
export type Labels = z.infer<typeof Labels>;

export const OnBudget = z.enum(['fail', 'park']);

export const AgentConfig = z
  .strictObject({
    model: z.string().default(''),
    prompt: z.string().default(''),
    /** Shown to the agents that can spawn it. */
    description: z.string().optional(),
    /** False sends `prompt` alone, without the environment, instructions, skills and spawnable agents. */
    context: z.boolean().default(true),
    fallback: z.array(z.string()).default([]),
    /** Every tool, when absent. */
    tools: z.array(z.string()).optional(),
    /** A directory that every owner's runs of this agent share, in place of each owner's own. */
    workspace: z.string().min(1).optional(),
    /** A command that runs once in each new worktree of this agent. */
    worktree_setup: z.string().min(1).optional(),
    approval: ApprovalMode.default('ask'),
    permissions: PermissionsConfig.optional(),
    sandbox: z.union([z.boolean(), SandboxPolicy], 'must be true, false or a table').default(false),
    mode: Mode.default('task'),
    /** In remote mode: the labels that its node must have. */
    labels: Labels.optional(),
    /** How many times a run continues on a new executor after losing one. */
    restarts: z.int().nonnegative().default(0),
    on_budget: OnBudget.default('fail'),
    compaction: z.boolean().default(true),
    ...GenerationConfig.shape,
    ...acpFields,
  })
  .superRefine(validateAgentKind)
  .overwrite(withProgramAsModel)
  .overwrite((agent) =>
    agent.approval === 'sandbox' && !agent.sandbox ? { ...agent, sandbox: true } : agent,
  );
export type AgentConfig = z.infer<typeof AgentConfig>;

/** The agent's model, then its fallbacks. Empty for an ACP agent. */
export const listModelRefs = ({ acp, model, fallback }: AgentConfig): string[] =>
  acp ? [] : [model, ...fallback];

const Limits = z.strictObject({
  steer_queue: count.default(1024),
  // Cancellation recurses down the tree synchronously, so the depth is bounded by the call stack.
  max_depth: z.int().nonnegative().max(64).default(8),
  max_batch: count.default(10_000),
  max_live_per_job: count.default(20_000),
  max_live: count.default(200_000),
  max_processes: count.default(512),
  max_workers: count.default(32),
  max_steps: count.default(200),
  model_calls: count.default(64),
  model_retries: z.int().nonnegative().default(5),
  model_idle_seconds: z.number().positive().max(2_000_000).default(600),
  shutdown_grace_seconds: z.number().nonnegative().max(2_000_000).default(30),
  budget_usd: usd.default(20),
  daily_budget_usd: usd.default(200),
  /** The rates of a model with no known price at a non-local address. */
  unpriced_usd_per_mtok_in: z.number().nonnegative().default(15),
  unpriced_usd_per_mtok_out: z.number().nonnegative().default(75),
  body_bytes: count.default(1_048_576),
});
export type Limits = z.infer<typeof Limits>;

const RetentionConfig = z.strictObject({
  max_age_days: z.number().positive().default(30),
  max_megabytes: z.number().positive().default(2048),
  /** Above this size, the oldest archives are deleted. Unlimited when absent. */
  max_archive_megabytes: z.number().positive().optional(),
});

/** The core keys. Each extension adds its own with a `ConfigSection`. */
export const Config = z.strictObject({
  /** The path of the app module, relative to the config file. */
  app: z.string().min(1).optional(),
  default_agent: z.string().optional(),
  workspace: z.string().min(1).optional(),
  /** The credential variables of commands that no agent runs. */
  env: GrantedEnv.default([]),
  public_url: z.url({ protocol: /^https?$/ }).optional(),
  webhook_secret_env: z.string().min(1).optional(),
  providers: z.record(z.string(), ProviderConfig).default({}),
  playbooks: z.record(z.string(), PlaybookConfig).default({}),
  agents: z.record(z.string(), AgentConfig).default({}),
  limits: Limits.prefault({}),
  retention: RetentionConfig.prefault({}),
});
export type Config = z.infer<typeof Config>;
