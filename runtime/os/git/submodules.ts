import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { lstat, mkdir, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Refusal } from '../../lib/refusal.ts';
import { containsPath } from '../files/workspace.ts';
import { type Checkout, readGitLink } from './checkout.ts';
import { resolveCommit, type Git, openGit, openWorktreeGit } from './git.ts';

/*
 * A worktree's submodule is a `--shared` clone of the user's checkout of it. A linked worktree would share
 * the user's config, in which `git submodule update` rewrites `core.worktree`.
 */

const GITLINK = /^160000 (\w+) [02]\t(.*)$/s;
const FETCH = ['fetch', '--quiet', '--no-tags', '--no-recurse-submodules', '--no-write-fetch-head', '--'];

interface Gitlink {
  /** Its path in the parent. */
  name: string;
  /** The commit in the parent's index. */
  commit: string;
}

export type Submodule = Checkout & Gitlink;

interface SubmoduleScan {
  submodules: Submodule[];
  empty: Gitlink[];
  /** One error message for each directory whose files git would omit from a commit. */
  problems: string[];
}

export const findGitlink = async (git: Git, revision: string, name: string): Promise<string | undefined> =>
  /^160000 commit (\w+)/.exec(await git.run('ls-tree', revision, '--', `:(literal)${name}`))?.[1];

const hasRepository = (directory: string) => existsSync(join(directory, '.git'));

async function createCheckout(parent: Checkout, name: string, gitDir: string): Promise<Checkout> {
  const { worktree, signal } = parent;
  const [path, source] = [join(parent.path, name), join(parent.source, name)];
  const git = await openWorktreeGit({ path, gitDir, sandbox: worktree.sandbox }, signal);
  const resolveGitlink = async (revision: string) => {
    const commit = await findGitlink(parent.git, revision, name);
    return commit && (await fetchCommit({ git, source }, commit)) ? commit : 'HEAD';
  };
  const [base, upstream] = [await resolveGitlink(parent.base), await resolveGitlink(parent.upstream)];
  return { path, gitDir, git, source, base, upstream, worktree, signal, submoduleCache: new Map() };
}

async function openSubmodule(parent: Checkout, gitlink: Gitlink, gitDir: string): Promise<Submodule> {
  const open = () => createCheckout(parent, gitlink.name, gitDir);
  return {
    ...(await parent.submoduleCache.getOrInsertComputed(`${gitlink.name}\0${gitDir}`, open)),
    ...gitlink,
  };
}

/** Fetches `commit` from the user's checkout if necessary. Returns false if neither has it. */
async function fetchCommit(
  { git, source }: Pick<Checkout, 'git' | 'source'>,
  commit: string,
): Promise<boolean> {
  if (await resolveCommit(git, commit)) return true;
  if (!hasRepository(source) || !(await resolveCommit(openGit(source), commit))) return false;
  await git.run(...FETCH, source, commit);
  return true;
}

/** Never runs git in a nested repository that a worker could have created: its config can run commands. */
export async function scanSubmodules(parent: Checkout): Promise<SubmoduleScan> {
  const scan: SubmoduleScan = { submodules: [], empty: [], problems: [] };
  for (const entry of await parent.git.list('ls-files', '-z', '--stage', '--others', '--exclude-standard')) {
    if (entry.endsWith('/')) {
      scan.problems.push(
        `${join(parent.path, entry)} is a nested git repository, so its files would not merge. Remove its .git, or add it to .gitignore.`,
      );
    }
    const [, commit, name] = GITLINK.exec(entry) ?? [];
    if (!commit || !name) continue;
    const path = join(parent.path, name);
    if (!(await lstat(path).catch(() => null))?.isDirectory()) continue;
    const gitDir = await readGitLink(path);
    if (gitDir && containsPath(join(parent.gitDir, 'modules'), gitDir))
      scan.submodules.push(await openSubmodule(parent, { name, commit }, gitDir));
    else if ((await readdir(path)).length === 0) scan.empty.push({ name, commit });
    else {
      scan.problems.push(
        `${path} is recorded as a submodule but is not checked out as one, so its files would not merge. Move them away or, to merge them as plain files, remove any .git there and run "git rm --cached" on it.`,
      );
    }
  }
  return scan;
}

/** Throws if a commit would omit files of `parent`. Call it before any git command that stages files. */
export async function listSubmodules(parent: Checkout): Promise<Submodule[]> {
  const { submodules, problems } = await scanSubmodules(parent);
  if (problems.length > 0) throw new Refusal('conflict', problems.join(' '));
  return submodules;
}

async function cloneSubmodule(parent: Checkout, gitlink: Gitlink): Promise<Submodule> {
  const [path, source] = [join(parent.path, gitlink.name), join(parent.source, gitlink.name)];
  await mkdir(join(parent.gitDir, 'modules'), { recursive: true });
  const gitDir = join(parent.gitDir, 'modules', randomUUID());
  const sourceGit = openGit(source, parent.signal);
  await sourceGit.run(
    'clone',
    '--quiet',
    '--shared',
    '--no-checkout',
    '--separate-git-dir',
    gitDir,
    '--',
    source,
    path,
  );
  const submodule = await openSubmodule(parent, gitlink, gitDir);
  const origin = await sourceGit.tryRun('config', 'remote.origin.url');
  if (origin) await submodule.git.run('config', 'remote.origin.url', origin);
  return submodule;
}

/** Recursively checks out the indexed commit of each submodule that the user has initialised. */
export async function updateSubmodules(parent: Checkout): Promise<void> {
  const { submodules, empty } = await scanSubmodules(parent);
  for (const gitlink of empty)
    if (hasRepository(join(parent.source, gitlink.name)))
      submodules.push(await cloneSubmodule(parent, gitlink));
  for (const submodule of submodules) {
    const { git, commit, source } = submodule;
    const isFetched = commit === submodule.base || commit === submodule.upstream;
    if (!isFetched && !(await fetchCommit(submodule, commit)))
      throw new Refusal('conflict', `The submodule ${source} lacks commit ${commit}. Run "git fetch" there.`);
    await git.run('checkout', '--quiet', '--detach', commit);
    await updateSubmodules(submodule);
  }
}

/** Copies `commit` to `ref` in the user's checkout, because the clone is deleted with its worktree. */
export async function exportCommit(submodule: Checkout, commit: string, ref: string): Promise<void> {
  const { git, gitDir, path, source, signal } = submodule;
  if (hasRepository(source)) await openGit(source, signal).run(...FETCH, gitDir, `+${commit}:${ref}`);
  else if (await git.run('rev-list', '--max-count=1', commit, '--not', '--remotes', '--tags')) {
    throw new Refusal(
      'conflict',
      `The submodule ${path} has commits that exist nowhere else. Push them, or initialise it at ${source}.`,
    );
  }
}
