import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { getErrorMessage } from '../../lib/refusal.ts';
import { toHeadline, truncateToTail } from '../../lib/text.ts';
import { localExecutor } from '../../models/executors/local.ts';
import { containsPath } from '../../os/files/workspace.ts';
import { openCheckout, type Worktree } from '../../os/git/checkout.ts';
import { commitAll } from '../../os/git/commits.ts';
import { openGit, resolveCommit, toBranchRef } from '../../os/git/git.ts';
import { recoverWorktree } from '../../os/git/recover.ts';
import { openRepository } from '../../os/git/repository.ts';
import { prepareWorktree, removeWorktree } from '../../os/git/worktree.ts';
import { createCommandScope } from '../../os/processes/access.ts';
import { findCommonGitDirectory } from '../../os/processes/sandbox/git.ts';
import type { WorkTypes } from '../../tree/work.ts';
import type { WorktreeSpec } from '../agent/record.ts';
import { ProcessWork } from '../process.ts';
import { listAncestorAgents } from './worktree-plan.ts';

/** In the worktree's git directory, so it is deleted with the worktree, and a sandbox cannot create it. */
const SETUP_MARKER = 'TROUPE_SETUP_DONE';

/** The git worktree of an isolated run. The turns of a session, and a run's follow-ups, share one. */
export class RunWorktree {
  #worktree: Worktree | undefined;

  constructor(
    private readonly agent: WorkTypes['agent'],
    private readonly spec: WorktreeSpec,
  ) {}

  /** Creates the branch and the worktree, and runs `worktree_setup`. It skips the steps that are done. */
  prepare(signal: AbortSignal): Promise<void> {
    const { agent, spec } = this;
    return navigator.locks.request(spec.path, { signal }, async () => {
      // The branch must not exist before the record that names it.
      await agent.runtime.store.committed(signal);
      await agent.blockDuringDrain(signal);
      const worktree = (this.#worktree = await this.#open());
      const git = openGit(spec.root, signal);
      if (!(await resolveCommit(git, toBranchRef(spec.branch)))) {
        const baseCommit = (agent.record.progress.baseCommit = await git.run('rev-parse', spec.start));
        await git.run('update-ref', toBranchRef(spec.branch), baseCommit, '');
      }
      if (agent.hasStarted) await recoverWorktree(worktree, signal);
      await prepareWorktree(worktree, signal);
      if (!existsSync(agent.workspace))
        throw new Error(`The workspace has no committed files, so ${agent.workspace} does not exist.`);
      const marker = join((await openCheckout(worktree, signal)).gitDir, SETUP_MARKER);
      if (existsSync(marker)) return;
      await this.#runSetup(signal);
      await writeFile(marker, '');
    });
  }

  /** Commits all changes to the branch. A failure is recorded, and leaves them in the worktree. */
  async commit(): Promise<void> {
    const { agent } = this;
    const { progress } = agent.record;
    if (!this.#worktree) return;
    try {
      const subject = toHeadline(agent.record.spec.task || agent.record.name, 72);
      const result = await commitAll(this.#worktree, `${subject}\n\nTroupe run ${agent.record.ref}`);
      if (result.outcome === 'conflict') throw new Error(`These files conflict: ${result.files.join(', ')}.`);
      progress.changes = (await this.#hasCommits()) ? { commit: result.commit } : undefined;
    } catch (error) {
      progress.changes = { error: getErrorMessage(error) };
    }
    // After a retry, another item holds the record.
    if ((agent.runtime.tree.get(agent.id) ?? agent) === agent) agent.markDirty();
  }

  /** Call it when nothing runs in the worktree. Commits what is left, or removes it if nothing changed. */
  close(): Promise<void> {
    const { agent, spec } = this;
    return navigator.locks.request(spec.path, async () => {
      const worktree = this.#worktree;
      // A retry has reopened the run.
      if (!worktree || agent.runtime.tree.get(agent.id)?.isLive) return;
      await recoverWorktree(worktree);
      if (existsSync(spec.path)) {
        // The files of a failed set-up command are not the agent's work.
        if (agent.hasStarted) await this.commit();
        if (agent.record.progress.changes) return;
      }
      if (!(await this.#hasCommits()) && (await removeWorktree(worktree, `${spec.path}-ignored`)))
        await openGit(spec.root).run('update-ref', '-d', toBranchRef(spec.branch));
    });
  }

  async #open(): Promise<Worktree> {
    const { root, path, branch, start } = this.spec;
    const { profile, runtime, parent, record } = this.agent;
    const repo = await openRepository(root);
    // An agent can write a `.git` file in its workspace that points to any repository.
    const needsCheck = start === 'HEAD' && (parent !== null || record.caller !== undefined);
    const isLinked = () => findCommonGitDirectory(root, [root], [root]) === repo.gitDir;
    if (repo.root !== root || (needsCheck && !containsPath(root, repo.gitDir) && !isLinked()))
      throw new Error(`${root}/.git points to another repository, so no worktree can be made from it.`);
    const { sandbox } = createCommandScope(profile, path, runtime.hiddenPaths);
    return { repo, path, branch, upstreamBranch: branch, sandbox };
  }

  async #hasCommits(): Promise<boolean> {
    return !(await this.#isContainedIn(this.agent.record.progress.baseCommit ?? this.spec.start));
  }

  /** True if `revision` has every commit of the branch. False if either no longer exists. */
  async #isContainedIn(revision: string): Promise<boolean> {
    const { root, branch } = this.spec;
    const args = ['merge-base', '--is-ancestor', toBranchRef(branch), revision];
    return openGit(root)
      .run(...args)
      .then(
        () => true,
        () => false,
      );
  }

  /** A set-up command such as `npm ci` runs the checkout's scripts, so it matters who wrote the commit. */
  async #runSetup(signal: AbortSignal): Promise<void> {
    const { agent } = this;
    const { profile, runtime, settings } = agent;
    const command = settings.agents.get(profile.name)?.worktree_setup;
    if (!command) return;
    const key = `agents.${profile.name}.worktree_setup`;
    const scope = createCommandScope(profile, this.spec.path, runtime.hiddenPaths);
    const hasAgentCommits = !(await this.#isContainedIn('HEAD'));
    if (hasAgentCommits && !scope.sandbox && profile.approval !== 'auto')
      throw new Error(`${key} would run an agent's commits without approval. Give the agent a sandbox.`);
    // An agent that is not isolated can commit to the user's HEAD.
    const outermost = listAncestorAgents(agent).at(-1) ?? agent;
    if (scope.sandbox && !hasAgentCommits && outermost.record.spec.worktree) scope.sandbox.network = true;

    await agent.blockDuringDrain(signal);
    signal.throwIfAborted();
    const process = ProcessWork.create(agent, { command, ...scope, isSetup: true }, localExecutor);
    process.start();
    const { state, text } = await agent.withWaitReason(key, process.waitForResult(signal));
    if (state !== 'succeeded') throw new Error(`${key} failed:\n${truncateToTail(text)}`);
  }
}
