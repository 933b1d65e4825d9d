import { KeyedQueue } from '../../lib/keyed-queue.ts';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import { resolveCommit, openGit } from './git.ts';

export interface Repository {
  /** The top-level directory of the user's checkout. */
  root: string;
  /** The common git directory of all its worktrees. */
  gitDir: string;
  head: string;
}

/** Throws unless `path` is in a git checkout with at least one commit. */
export async function openRepository(path: string): Promise<Repository> {
  const git = openGit(path);
  const root = await git.run('rev-parse', '--show-toplevel').catch((error: unknown) => {
    if (!(error instanceof Refusal) || error.kind !== 'failed') throw error;
    throw new Refusal('invalid', `${path} is not a usable git checkout. ${getErrorMessage(error)}`);
  });
  const head = await resolveCommit(git, 'HEAD');
  if (!head) throw new Refusal('invalid', `${root} has no commits. Create an initial commit first.`);
  return { root, gitDir: await git.run('rev-parse', '--path-format=absolute', '--git-common-dir'), head };
}

const repositoryQueues = new KeyedQueue();

/** Serialises operations on a repository. Git fails if another git is still creating a worktree. */
export function withRepositoryLock<T>({ gitDir }: Repository, operation: () => Promise<T>): Promise<T> {
  return repositoryQueues.enqueue(gitDir, operation);
}
