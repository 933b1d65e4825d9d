import { basename } from 'node:path';
import { z } from 'zod';
import { GrantedEnv } from '../os/processes/config.ts';

const ProgramArgument = z.string().regex(/^[^\0]*$/, 'must not contain a NUL character');

/** The agent config keys for an external ACP program. */
export const acpFields = {
  /** The program and its arguments. */
  acp: z.array(ProgramArgument).min(1).optional(),
  /** For any agent, a list of credential variables to inherit. For a program, also a table of values to set. */
  env: z
    .union([GrantedEnv, z.record(z.string(), ProgramArgument)], 'must be a list of variable names')
    .optional(),
  /** Secret environment variables of the daemon to pass to the program. */
  secrets_env: z.array(z.string()).optional(),
  /** The `methodId` for the `authenticate` request, if the program requires one. */
  auth_method: z.string().min(1).optional(),
};

type AcpFields = z.infer<z.ZodObject<typeof acpFields>>;
export type AcpProgram = AcpFields & { acp: string[] };

interface AgentConfigFields extends AcpFields {
  model: string;
  fallback: string[];
  tools?: string[] | undefined;
  mode: string;
}

export const isAcp = <Config extends AcpFields>(agent: Config): agent is Config & AcpProgram =>
  agent.acp !== undefined;

/** An agent has either `model` or `acp`. Keys of the other kind are rejected instead of ignored. */
export function validateAgentKind(agent: AgentConfigFields, context: z.RefinementCtx): void {
  const addIssues = (keys: Record<string, unknown>, message: string) => {
    for (const [key, isSet] of Object.entries(keys))
      if (isSet) context.addIssue({ code: 'custom', path: [key], message });
  };
  const { acp, model, fallback, tools, mode, env, secrets_env, auth_method } = agent;
  if (!acp) {
    addIssues({ model: !model }, 'is required');
    addIssues(
      { env: env && !Array.isArray(env) },
      'must be a list of variable names, unless the agent has acp = [...]',
    );
    return addIssues({ secrets_env, auth_method }, 'is only for an agent with acp = [...]');
  }
  addIssues({ acp: acp[0]?.trim() === '' }, 'must begin with the name of a program');
  addIssues(
    { model, fallback: fallback.length, tools },
    'cannot be combined with acp: the program has its own',
  );
  addIssues({ mode: mode === 'remote' }, 'cannot be "remote" with acp: the program runs on the daemon host');
}

/** Sets `model` to `acp/<program>` for display. The catalog never resolves it. */
export const withProgramAsModel = <Config extends AgentConfigFields>(agent: Config): Config =>
  agent.acp ? { ...agent, model: `acp/${basename(agent.acp[0] ?? '')}` } : agent;
