import { readFile, realpath } from 'node:fs/promises';
import { dirname, isAbsolute, join } from 'node:path';
import type { Sandbox } from '../processes/types.ts';
import { Refusal } from '../../lib/refusal.ts';
import { type Git, openWorktreeGit, toBranchRef } from './git.ts';
import type { Repository } from './repository.ts';

/** A linked worktree of `repo`. `path` is absolute. */
export interface Worktree {
  repo: Repository;
  branch: string;
  /** The branch that `branch` starts from, and that is merged into it. */
  upstreamBranch: string;
  path: string;
  /** Where git's filters and merge drivers run, since they may execute what a worker wrote. */
  sandbox?: Sandbox | undefined;
}

/** A worktree or one of its submodules, with a git directory that no worker could have written. */
export interface Checkout {
  path: string;
  gitDir: string;
  git: Git;
  /** The user's checkout of the same repository. */
  source: string;
  /** The revision that the upstream branch started from. */
  base: string;
  /** The revision at the tip of the upstream branch. */
  upstream: string;
  worktree: Worktree;
  signal: AbortSignal | undefined;
  /** Opened submodules, by path and git directory. Opening one takes several git commands. */
  submoduleCache: Map<string, Promise<Checkout>>;
}

/** The real path that the `.git` file in `path` points to. Null if there is no such file or path. */
export async function readGitLink(path: string): Promise<string | null> {
  const text = await readFile(join(path, '.git'), 'utf8').catch(() => '');
  const target = /^gitdir: (.+)\n?$/.exec(text)?.[1];
  // `join` would drop a symlink that is followed by `..`, which git resolves.
  return target ? realpath(isAbsolute(target) ? target : `${path}/${target}`).catch(() => null) : null;
}

/** Validates the `.git` link: a worker could point it to a git directory whose config runs commands. */
export async function openCheckout(worktree: Worktree, signal?: AbortSignal): Promise<Checkout> {
  const { repo, upstreamBranch, path, sandbox } = worktree;
  const gitDir = await readGitLink(path);
  if (gitDir === null || dirname(gitDir) !== join(repo.gitDir, 'worktrees')) {
    throw new Refusal(
      'conflict',
      `${path}/.git no longer points to ${repo.root}. Move it away, and run "git worktree repair" there.`,
    );
  }
  const git = await openWorktreeGit({ path, gitDir, sandbox }, signal);
  const { root: source, head: base } = repo;
  return {
    path,
    gitDir,
    git,
    source,
    base,
    upstream: toBranchRef(upstreamBranch),
    worktree,
    signal,
    submoduleCache: new Map(),
  };
}

/** Throws unless HEAD is `worktree.branch`, because commits on another branch would not be merged. */
export async function assertOnBranch({ git, path, worktree }: Checkout): Promise<void> {
  const { branch } = worktree;
  if ((await git.tryRun('symbolic-ref', '--quiet', 'HEAD')) === toBranchRef(branch)) return;
  throw new Refusal(
    'conflict',
    `${path} is no longer on ${branch}. Run "git switch -C ${branch}" there to keep its commits.`,
  );
}
