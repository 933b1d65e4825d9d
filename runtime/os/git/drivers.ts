import { buildSandboxArguments } from '../processes/sandbox.ts';
import type { Sandbox } from '../processes/types.ts';

/** The config keys whose commands git runs in a worktree, on the files that `.gitattributes` selects. */
export const DRIVER_KEYS = String.raw`^(filter\..+\.(clean|smudge|process)|merge\..+\.driver)$`;

/** Git LFS runs nothing from the worktree, and needs the network and write access to the git directory. */
const GIT_LFS = /^git[- ]lfs (clean|smudge|filter-process)( --skip)?( -- %f)?$/;

const quoteWord = (word: string) => `'${word.replaceAll("'", `'\\''`).replaceAll('%', '%%')}'`;

/** Git substitutes placeholders such as `%f` already quoted, so they stay outside the quotes, as arguments. */
function wrapCommand(command: string, sandbox: Sandbox, cwd: string): string {
  const placeholders: string[] = [];
  const script = command.replaceAll(/%[%fOABLPSXY]/g, (placeholder) =>
    placeholder === '%%' ? '%' : `"\${${placeholders.push(placeholder)}}"`,
  );
  const argv = buildSandboxArguments(sandbox, cwd, ['/bin/sh', '-c', script, 'sh']);
  const words = [...argv.map(quoteWord), ...placeholders];
  return `env -i PATH="$PATH" HOME="$HOME" bwrap ${words.join(' ')} 3>/dev/null`;
}

/** Git options that run each driver in `sandbox`. An entry is a key and its command, on separate lines. */
export function createDriverOverrides(entries: string[], sandbox: Sandbox, cwd: string): string[] {
  const commands = new Map(entries.map((entry) => entry.split(/\n(.*)/s, 2) as [string, string | undefined]));
  return [...commands].flatMap(([key, command]) =>
    !command || GIT_LFS.test(command) ? [] : ['-c', `${key}=${wrapCommand(command, sandbox, cwd)}`],
  );
}
