import { existsSync } from 'node:fs';
import { mkdir, rmdir } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import type { Worktree } from '../../../os/git/checkout.ts';
import { recoverWorktree } from '../../../os/git/recover.ts';
import { prepareWorktree, removeWorktree } from '../../../os/git/worktree.ts';
import { deleteTaskBranch, type PlanBranch, toTaskWorktree } from '../plan-branch.ts';
import { createTaskScope } from './access.ts';
import type { TaskItem } from './types.ts';

/** A task's sibling worktrees, one per repository. Without git, the task uses the plan's directory. */
export class TaskWorktrees {
  /** True if an earlier daemon or attempt used the worktrees and may have been interrupted. */
  needsRecovery = false;
  readonly #openRepos = new Set<string>();

  constructor(private readonly work: TaskItem) {}

  invalidate(): void {
    this.needsRecovery = true;
    this.#openRepos.clear();
  }

  getPlanBranch(repo: string): PlanBranch {
    return this.work.parent.definition.branches[repo] as PlanBranch;
  }

  getWorktree(repo: string): Worktree {
    const { parent, task } = this.work;
    const path = join(parent.definition.folder, task.id, repo);
    const { sandbox } = createTaskScope(this.work, path, this.readablePaths);
    return { ...toTaskWorktree(this.getPlanBranch(repo), task.id, path), sandbox };
  }

  /** The paths that a sandbox exposes besides the working directory: the parent of the worktrees. */
  get readablePaths(): string[] {
    const { hasWorktree, parent, task } = this.work;
    return hasWorktree ? [join(parent.definition.folder, task.id)] : [];
  }

  /** If the plan names a subdirectory of `repo`, this is that subdirectory in the worktree. */
  getWorkingDirectory(repo: string | null): string {
    const { folder, repos } = this.work.parent.definition;
    return repo === null ? folder : this.toWorktreePath(repo, repos[repo] ?? '');
  }

  /** Maps `path` in the user's checkout to the task's worktree. */
  toWorktreePath(repo: string, path: string): string {
    const worktree = this.getWorktree(repo);
    return join(worktree.path, relative(worktree.repo.root, path));
  }

  isOpen(repo: string | null): boolean {
    return repo === null || this.#openRepos.has(repo);
  }

  /** Creates the worktree, or validates the existing one. No worker may be running in it. */
  async open(repo: string | null, signal: AbortSignal): Promise<void> {
    const { parent, record, runtime } = this.work;
    await runtime.store.committed(signal);
    if (repo === null) return;
    const worktree = this.getWorktree(repo);
    await parent.ensureBranches();
    if (this.needsRecovery) await recoverWorktree(worktree, signal);
    await prepareWorktree(worktree, signal);
    await mkdir(this.getWorkingDirectory(repo), { recursive: true });
    this.#openRepos.add(repo);
    record.progress.worktrees = [...new Set([...record.progress.worktrees, worktree.path])];
  }

  /** Removes the worktree and branch unless they hold unmerged work. Returns notes on what remains. */
  async close(repo: string, signal: AbortSignal): Promise<string[]> {
    const { parent, record, task } = this.work;
    const { progress } = record;
    const worktree = this.getWorktree(repo);
    const ignoredDirectory = join(`${parent.definition.folder}-ignored`, task.id, repo);
    if (!(await removeWorktree(worktree, ignoredDirectory, signal).catch(() => false)))
      return [`${worktree.path} is kept, because it has changes that did not merge.`];
    progress.worktrees = progress.worktrees.filter((path) => path !== worktree.path);
    await deleteTaskBranch(this.getPlanBranch(repo), task.id, signal).catch(() => {});
    // Fails if the task has another worktree.
    await rmdir(dirname(worktree.path)).catch(() => {});
    return existsSync(ignoredDirectory) ? [`Files that git ignores were moved to ${ignoredDirectory}.`] : [];
  }
}
