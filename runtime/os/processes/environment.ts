import { isCredentialVariable } from './credentials.ts';
import type { CommandSpec } from './types.ts';

/** Holds a list, so that the commands of a nested daemon keep the outer command's marker. */
const MARKERS_VARIABLE = 'TROUPE_MARKERS';
const MARKERS_ENTRY = new RegExp(`(?:^|\0)${MARKERS_VARIABLE}=([^\0]*)`);

/** Disables editors, pagers and prompts. The editor `true` accepts its file unchanged. */
const NON_INTERACTIVE = {
  EDITOR: 'true',
  VISUAL: 'true',
  GIT_EDITOR: 'true',
  GIT_SEQUENCE_EDITOR: 'true',
  PAGER: 'cat',
  GIT_PAGER: 'cat',
  MANPAGER: 'cat',
  TERM: 'dumb',
  GIT_TERMINAL_PROMPT: '0',
  GCM_INTERACTIVE: 'never',
  GH_PROMPT_DISABLED: '1',
  SSH_ASKPASS_REQUIRE: 'never',
  PIP_NO_INPUT: '1',
  DEBIAN_FRONTEND: 'noninteractive',
};

/** Returns `process.env` with `extra` and `marker` added, and with TROUPE_TOKEN and `secrets` removed. */
export function createChildEnvironment(
  marker: string,
  secrets: readonly string[] = [],
  extra: Record<string, string> = {},
): NodeJS.ProcessEnv {
  const env = { ...process.env };
  for (const name of ['TROUPE_TOKEN', ...secrets]) delete env[name];
  return {
    ...env,
    ...extra,
    [MARKERS_VARIABLE]: env[MARKERS_VARIABLE] ? `${env[MARKERS_VARIABLE]},${marker}` : marker,
  };
}

type EnvironmentSpec = Pick<CommandSpec, 'env' | 'secretEnv' | 'grantedEnv'>;

/** The variables of this process that a command does not inherit, but would if `grantedEnv` named them. */
export function listWithheldVariables({ env = {}, secretEnv, grantedEnv = [] }: EnvironmentSpec): string[] {
  return Object.entries(process.env)
    .filter(([name, value = '']) => secretEnv.includes(name) || isCredentialVariable(name, value))
    .map(([name]) => name)
    .filter((name) => name !== 'TROUPE_TOKEN' && !grantedEnv.includes(name) && !(name in env));
}

/** A command's environment: non-interactive, and without the credentials that `spec` does not grant. */
export function createCommandEnvironment(spec: EnvironmentSpec & { marker: string }): NodeJS.ProcessEnv {
  const withheld = listWithheldVariables(spec);
  // Git refuses to run if one of the numbered settings that GIT_CONFIG_COUNT announces is missing.
  if (withheld.some((name) => name.startsWith('GIT_CONFIG_'))) withheld.push('GIT_CONFIG_COUNT');
  return createChildEnvironment(spec.marker, withheld, { ...NON_INTERACTIVE, ...spec.env });
}

export const parseEnvironmentMarkers = (environment: string): string[] =>
  MARKERS_ENTRY.exec(environment)?.[1]?.split(',') ?? [];
