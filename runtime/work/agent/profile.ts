import { hash } from 'node:crypto';
import type { AgentRules } from '../../../machines/agent.ts';
import { type AcpProgram, isAcp } from '../../config/acp.ts';
import { matchesToolPattern, TOOL_NAME_SEPARATOR } from '../../config/tool-patterns.ts';
import type { Labels, Mode } from '../../config/schema.ts';
import type { Settings } from '../../config/settings.ts';
import { GenerationConfig } from '../../models/config.ts';
import type { Model, ToolDeclaration } from '../../models/types.ts';
import { grantRead, resolveCommandAccess } from '../../os/processes/access.ts';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import { inheritPolicies } from '../permissions.ts';
import { toToolDeclaration } from '../tool.ts';
import type { Permissions, Tool } from '../types.ts';
import { getMaxTokenCount } from './transcript.ts';

/** An agent's config, resolved for one run. Its permissions are a subset of its parent's. */
export interface AgentProfile extends Permissions {
  readonly name: string;
  readonly system: string;
  readonly promptVersion: string;
  /** The model name that views show. */
  readonly model: string;
  /** The agent's model, then its fallbacks. Empty for an ACP agent. */
  readonly models: readonly Model[];
  readonly generation: GenerationConfig;
  readonly program: AcpProgram | undefined;
  readonly toolDeclarations: readonly ToolDeclaration[];
  /** An upper bound on the tokens of the system prompt and the tools. */
  readonly maxSystemTokens: number;
  readonly mode: Mode;
  readonly labels: Labels | undefined;
  readonly rules: AgentRules;
}

export interface ProfileOptions {
  agent: string;
  model?: string | undefined;
  onBudget?: AgentRules['onBudget'] | undefined;
  restarts?: number | undefined;
  /** Overrides the agent's configured prompt. */
  prompt?: string | undefined;
  /** Makes one call to one model, with no tools, fallbacks or retries. */
  probe?: boolean | undefined;
  /** Tools that the job grants in addition to the agent's own. */
  grants?: readonly string[] | undefined;
  /** Directories that the job makes readable in the sandbox. */
  readable?: readonly string[] | undefined;
}

/** A version is a hash of the prompt, so equal prompts always have the same version. */
export const getPromptVersion = (prompt: string): string => hash('sha256', prompt).slice(0, 8);

/** Providers add their own preamble to a request that declares tools. */
const TOOL_PREAMBLE_TOKENS = 600;

/** A request can name any model, so the number of distinct cache keys is unbounded. */
const MAX_CACHED_PROFILES = 256;

/** Lets all members of a batch share one profile. */
const cache = new WeakMap<
  Settings | Permissions,
  { allTools: unknown; profiles: Map<string, AgentProfile> }
>();

export function resolveProfile(
  settings: Settings,
  allTools: ReadonlyMap<string, Tool>,
  options: ProfileOptions,
  parent?: Permissions,
): AgentProfile {
  let cached = cache.get(parent ?? settings);
  if (cached?.allTools !== allTools)
    cache.set(parent ?? settings, (cached = { allTools, profiles: new Map() }));
  const { profiles } = cached;
  const key = `${options.agent}\n${options.model}\n${options.onBudget}\n${options.restarts}\n${options.probe}\n${options.grants?.join()}\n${options.readable?.join()}\n${options.prompt}`;
  if (profiles.size > MAX_CACHED_PROFILES) profiles.clear();
  return profiles.getOrInsertComputed(key, () => createProfile(settings, allTools, options, parent));
}

function validateAcpOptions({ agent, model }: ProfileOptions, parent: Permissions | undefined): void {
  if (model !== undefined)
    throw new Refusal(
      'invalid',
      `Agent "${agent}" is an ACP program that selects its own model. Omit model.`,
    );
  if (parent && !parent.tools.has('shell')) {
    throw new Refusal(
      'forbidden',
      `Agent "${agent}" is an ACP program that can run commands, so its parent must have the shell tool.`,
    );
  }
}

function createProfile(
  { agents, catalog, config: { limits } }: Settings,
  allTools: ReadonlyMap<string, Tool>,
  options: ProfileOptions,
  parent: Permissions | undefined,
): AgentProfile {
  const agent = agents.get(options.agent);
  if (!agent) {
    throw new Refusal(
      'invalid',
      `There is no agent named "${options.agent}". Configured: ${[...agents.keys()].join(', ')}.`,
    );
  }
  const resolveModel = (ref: string) => {
    try {
      return catalog.resolve(ref);
    } catch (error) {
      throw new Refusal('invalid', getErrorMessage(error));
    }
  };
  const program = isAcp(agent) ? agent : undefined;
  if (program) validateAcpOptions(options, parent);
  const model = options.model ?? agent.model;
  const { sandbox, grantedEnv } = grantRead(resolveCommandAccess(agent, parent), options.readable);
  const isToolAllowed = ({ name, optIn, unsandboxed }: Tool) => {
    if (options.probe) return false;
    if (options.grants?.includes(name)) return true;
    const matchingPatterns = agent.tools?.filter((pattern) => matchesToolPattern(pattern, name));
    // An unsandboxed tool requires a pattern that names its MCP server. A bare `*` is not sufficient.
    if (sandbox && unsandboxed)
      return matchingPatterns?.some((pattern) => pattern.includes(TOOL_NAME_SEPARATOR)) ?? false;
    return matchingPatterns ? matchingPatterns.length > 0 : !optIn;
  };
  const tools = new Map([...(parent?.tools ?? allTools)].filter(([, tool]) => isToolAllowed(tool)));
  const system = options.prompt ?? agent.prompt;
  const toolDeclarations = [...tools.values()].map(toToolDeclaration);
  return {
    name: options.agent,
    system,
    promptVersion: getPromptVersion(system),
    model,
    models: program ? [] : [model, ...(options.probe ? [] : agent.fallback)].map(resolveModel),
    generation: GenerationConfig.parse(agent),
    program,
    tools,
    toolDeclarations,
    maxSystemTokens:
      getMaxTokenCount(system) +
      (toolDeclarations.length > 0
        ? getMaxTokenCount(JSON.stringify(toolDeclarations)) + TOOL_PREAMBLE_TOKENS
        : 0),
    ...inheritPolicies(options.agent, agent, parent),
    sandbox,
    grantedEnv,
    mode: agent.mode,
    labels: agent.labels,
    rules: {
      maxSteps: limits.max_steps,
      maxRetries: options.probe ? 0 : limits.model_retries,
      maxRestarts: options.restarts ?? agent.restarts,
      compaction: agent.compaction,
      onBudget: options.onBudget ?? agent.on_budget,
    },
  };
}
