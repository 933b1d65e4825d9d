import { listWithheldVariables } from './environment.ts';
import type { CommandSpec, Sandbox } from './types.ts';

const AUTHENTICATION_ERROR = /credential|authenticat|unauthorized|api.?key|not logged in/i;
/** Git reports a locked path with one of these, and can still exit with 0. */
const LOCKED_PATH_ERROR = /Read-only file system|resource busy/i;
const LOCKED_PATH_HINT =
  '[A read-only path may have kept its old content. Check git status, so that a commit does not revert it.]\n';

/** Appends to a command's `output` the settings that may explain its exit `code`. */
export function appendAccessHints(output: string, code: number, spec: CommandSpec): string {
  const variables = code !== 0 || spec.command.includes('$') ? listMissedVariables(output, code, spec) : [];
  const isSandboxSuspected = spec.sandbox && (code !== 0 || LOCKED_PATH_ERROR.test(output));
  const hints = [
    variables.length > 0 &&
      `[Withheld from commands as credentials: ${variables.join(', ')}. The operator can grant a variable with env = ${JSON.stringify(variables.slice(0, 1))} in the config.]\n`,
    isSandboxSuspected && code === 0 && LOCKED_PATH_HINT,
    isSandboxSuspected && spec.sandbox && `[${describeSandbox(spec.sandbox)}]\n`,
  ];
  return appendLines(output, hints.filter(Boolean).join(''));
}

export const appendLines = (output: string, lines: string): string =>
  lines === '' || output === '' || output.endsWith('\n') ? output + lines : `${output}\n${lines}`;

export function describeSandbox({ network, accessHint }: Sandbox): string {
  if (accessHint) return accessHint;
  const [limit, setting] = network ? ['', ''] : ['no network and ', 'network = true, '];
  return `It ran in a sandbox with ${limit}limited file access. If that is the cause, the operator can grant access with sandbox = { ${setting}read = [...], write = [...] } in the agent's config.`;
}

/** The withheld variables that the command probably needed. */
function listMissedVariables(output: string, code: number, spec: CommandSpec): string[] {
  const withheld = listWithheldVariables(spec);
  const undeclared = withheld.filter((name) => !spec.secretEnv.includes(name));
  if (code === 0) {
    const expanded = new Set(spec.command.match(/(?<=\$\{?)\w+/g));
    return undeclared.filter((name) => expanded.has(name));
  }
  const words = new Set(`${spec.command} ${output}`.match(/\w+/g));
  const named = withheld.filter((name) => words.has(name));
  return named.length === 0 && AUTHENTICATION_ERROR.test(output) ? undeclared : named;
}
