import { resolveUserPath } from '../../lib/paths.ts';
import { containsPath } from '../files/workspace.ts';
import { DEFAULT_SANDBOX, type SandboxPolicy } from './config.ts';
import type { CommandSpec } from './types.ts';

/** The sandbox policy and credentials of a caller's commands. */
export interface CommandAccess {
  readonly sandbox: SandboxPolicy | false;
  /**
   * The credential variables that they inherit. Undefined for a caller that is not an agent: its own
   * commands get the config's top-level `env`, and it does not limit the agents that it starts.
   */
  readonly grantedEnv?: readonly string[] | undefined;
}

/** Intersects the access in an agent's config with that of its `parent`. */
export function resolveCommandAccess(
  { sandbox, env }: { sandbox: SandboxPolicy | boolean; env?: string[] | Record<string, string> | undefined },
  parent?: CommandAccess,
): CommandAccess {
  const own = sandbox === true ? DEFAULT_SANDBOX : sandbox;
  const inherited = parent?.sandbox ?? false;
  return {
    sandbox: own && inherited ? intersectPolicies(own, inherited) : own || inherited,
    grantedEnv: Array.isArray(env) ? env.filter((name) => parent?.grantedEnv?.includes(name) ?? true) : [],
  };
}

/** `access`, with `paths` readable in its sandbox if it has one. */
export const grantRead = (access: CommandAccess, paths: readonly string[] = []): CommandAccess => ({
  ...access,
  sandbox: access.sandbox && { ...access.sandbox, read: [...access.sandbox.read, ...paths] },
});

/** The part of a spec that confines a command in `cwd`. A sandbox masks the paths in `hidden`. */
export function createCommandScope(
  { sandbox, grantedEnv }: CommandAccess,
  cwd: string,
  hidden: readonly string[],
): Pick<CommandSpec, 'cwd' | 'grantedEnv' | 'sandbox'> {
  return { cwd, grantedEnv, ...(sandbox && { sandbox: { ...sandbox, hidden } }) };
}

function intersectPolicies(a: SandboxPolicy, b: SandboxPolicy): SandboxPolicy {
  return {
    network: a.network && b.network,
    read: intersectPaths([...a.read, ...a.write], [...b.read, ...b.write]),
    write: intersectPaths(a.write, b.write),
  };
}

function intersectPaths(a: readonly string[], b: readonly string[]): string[] {
  const isWithin = (roots: readonly string[]) => (path: string) =>
    roots.some((root) => containsPath(resolveUserPath('/', root), resolveUserPath('/', path)));
  return [...new Set([...a.filter(isWithin(b)), ...b.filter(isWithin(a))])];
}
