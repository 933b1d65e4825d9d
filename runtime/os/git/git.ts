import { spawn } from 'node:child_process';
import { addAbortListener, once } from 'node:events';
import { text } from 'node:stream/consumers';
import type { Sandbox } from '../processes/types.ts';
import { Refusal } from '../../lib/refusal.ts';
import { createDriverOverrides, DRIVER_KEYS } from './drivers.ts';

/** Prevents the user's config from running hooks, prompting for keys or starting background processes. */
const CONFIG_OVERRIDES = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=false',
  'core.ignoreStat=false',
  'commit.gpgSign=false',
  'merge.verifySignatures=false',
  'log.showSignature=false',
  'rerere.enabled=false',
  'submodule.recurse=false',
  'gc.auto=0',
  'maintenance.auto=false',
].flatMap((setting) => ['-c', setting]);

function createGitEnv(): NodeJS.ProcessEnv {
  // An inherited GIT_DIR or GIT_INDEX_FILE would redirect commands to the user's checkout.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(GIT_(?!CONFIG_|EXEC_PATH)|TROUPE_TOKEN)/.test(name),
  );
  return {
    ...Object.fromEntries(inherited),
    LC_ALL: 'C',
    GIT_TERMINAL_PROMPT: '0',
    GIT_OPTIONAL_LOCKS: '0',
    GIT_AUTHOR_NAME: 'Troupe',
    GIT_AUTHOR_EMAIL: 'troupe@localhost',
    GIT_COMMITTER_NAME: 'Troupe',
    GIT_COMMITTER_EMAIL: 'troupe@localhost',
  };
}

export interface Git {
  /** Returns stdout without its final newline. Throws on a non-zero exit code. */
  run(...args: string[]): Promise<string>;
  /** Like `run`, but returns null on exit code 1, which git uses for "false" and "not found". */
  tryRun(...args: string[]): Promise<string | null>;
  /** Returns the NUL-separated entries of a command run with `-z`. */
  list(...args: string[]): Promise<string[]>;
}

interface RunOptions {
  /** Git's own options, which go before the subcommand. */
  options?: string[];
  env?: Record<string, string>;
  input?: Buffer | string | undefined;
  signal?: AbortSignal | undefined;
}

async function executeGit(
  directory: string,
  args: string[],
  { options = [], env, input, signal }: RunOptions,
  allowsExitCodeOne: boolean,
): Promise<Buffer | null> {
  signal?.throwIfAborted();
  // In its own process group, git does not receive a Ctrl-C and finishes during the drain.
  const child = spawn('git', ['-C', directory, ...options, ...CONFIG_OVERRIDES, ...args], {
    env: { ...createGitEnv(), ...env },
    detached: true,
  });
  // If git exits before it has read its input, the exit code reports the failure.
  child.stdin.on('error', () => {}).end(input);
  // The `signal` option of `spawn` would settle before git has exited and released its locks.
  using _listener = signal && addAbortListener(signal, () => child.kill());
  const [stdout, stderr, [exitCode, exitSignal]] = await Promise.all([
    child.stdout.toArray().then((chunks) => Buffer.concat(chunks as Buffer[])),
    text(child.stderr),
    once(child, 'close') as Promise<[number | null, string | null]>,
  ]).catch((error: NodeJS.ErrnoException) => {
    throw error.code === 'ENOENT'
      ? new Refusal('unavailable', 'git is not installed, or not on the PATH.')
      : error;
  });
  if (exitCode === 0) return stdout;
  signal?.throwIfAborted();
  if (allowsExitCodeOne && exitCode === 1) return null;
  const cause = stderr.trim() || stdout.toString().trim() || (exitSignal ?? `exit code ${exitCode}`);
  throw new Refusal('failed', `git ${args[0]} failed in ${directory}: ${cause}`);
}

/** Returns the bytes of stdout. Throws on a non-zero exit code. */
export const runGit = (directory: string, args: string[], options: RunOptions) =>
  executeGit(directory, args, options, false) as Promise<Buffer>;

function createGit(directory: string, options: string[], signal?: AbortSignal): Git {
  async function execute(args: string[], allowsExitCodeOne: boolean): Promise<string | null> {
    const stdout = await executeGit(directory, args, { options, signal }, allowsExitCodeOne);
    return stdout && stdout.toString().replace(/\n$/, '');
  }
  const run = async (...args: string[]) => (await execute(args, false)) ?? '';
  return {
    run,
    tryRun: (...args) => execute(args, true),
    list: async (...args) => (await run(...args)).split('\0').filter(Boolean),
  };
}

export const openGit = (repo: string, signal?: AbortSignal): Git => createGit(repo, [], signal);

/** Returns the options that run the configured filters and merge drivers in `sandbox`. */
async function confineDrivers(git: Git, path: string, sandbox: Sandbox | undefined): Promise<string[]> {
  if (!sandbox) return [];
  const entries = await git.tryRun('config', '-z', '--get-regexp', DRIVER_KEYS);
  return createDriverOverrides(entries?.split('\0').filter(Boolean) ?? [], sandbox, path);
}

/** Ignores the worktree's `.git`, which a worker can replace or delete. */
export async function openWorktreeGit(
  { path, gitDir, sandbox }: { path: string; gitDir: string; sandbox: Sandbox | undefined },
  signal?: AbortSignal,
): Promise<Git> {
  const options = ['--git-dir', gitDir, '--work-tree', path];
  const overrides = await confineDrivers(createGit(path, options, signal), path, sandbox);
  return createGit(path, [...options, ...overrides], signal);
}

export const toBranchRef = (branch: string): string => `refs/heads/${branch}`;

export const resolveCommit = (git: Git, revision: string): Promise<string | null> =>
  git.tryRun('rev-parse', '--quiet', '--verify', `${revision}^{commit}`);
