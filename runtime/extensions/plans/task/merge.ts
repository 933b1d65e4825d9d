import { type EventPayloads, PREVIEW_LENGTH } from '../../../../machines/events.ts';
import { createFailure, createSuccess } from '../../../../machines/types.ts';
import { getErrorMessage } from '../../../lib/refusal.ts';
import { truncate, truncateToTail } from '../../../lib/text.ts';
import { commitAndMergeUpstream } from '../../../os/git/commits.ts';
import { advancePlanBranch, findMerge, listChangedSubmodules } from '../plan-branch.ts';
import { appendSandboxHint } from './access.ts';
import type { PacketFiles } from './packet.ts';
import { type SegmentedTask, waitForOutcome, spawnTaskCommand } from './spawn.ts';
import type { TaskEffectResult } from './types.ts';

type MergeableTask = SegmentedTask & { packet: PacketFiles };

const MAX_CONFLICT_FILES = 100;

function logFailure(work: MergeableTask, { reason, ...failure }: EventPayloads['merge_failed']): void {
  work.log('merge_failed', { ...failure, reason: truncate(reason, PREVIEW_LENGTH.text) });
}

/** Runs the `verify` command in each unmerged segment. Returns null if all pass. */
async function runVerification(work: MergeableTask, signal: AbortSignal): Promise<TaskEffectResult | null> {
  const { parent, record, segments } = work;
  const command = parent.definition.verify;
  if (command === null) return null;
  for (const segment of segments.all) {
    const { repo } = segment;
    if (repo !== null && Object.hasOwn(record.progress.merges, repo)) continue;
    await work.blockDuringDrain(signal);
    const process = spawnTaskCommand(work, 'verify', ++record.progress.verifications, command, repo);
    process.start();
    const outcome = await waitForOutcome(work, process.id, signal);
    if (outcome.state === 'cancelled') return { type: 'END', outcome };
    if (outcome.state === 'succeeded') continue;
    const reason = `Verification (${truncate(command, PREVIEW_LENGTH.tool)}) failed:\n${appendSandboxHint(work, truncateToTail(outcome.text))}`;
    logFailure(work, { repo, cause: 'verify', reason, files: [] });
    // No worker can repair a command that did not start, such as one whose sandbox is unavailable.
    if (!process.record.progress.trace.id)
      return { type: 'END', outcome: createFailure('spawn_failure', reason) };
    segments.requestRework(segment, reason);
    return { type: 'REJECTED' };
  }
  return null;
}

function recordMerge(work: MergeableTask, repo: string, commit: string): void {
  work.record.progress.merges[repo] = commit;
  work.markDirty();
  work.log('merge_success', { repo, branch: work.worktrees.getPlanBranch(repo).name, commit });
}

/** Advances the plan branches only after every repository merges and verifies. Returns null on success. */
async function mergeRepos(
  work: MergeableTask,
  repos: string[],
  signal: AbortSignal,
): Promise<TaskEffectResult | null> {
  const { worktrees, packet, record, task } = work;
  const listUnmergedRepos = () => repos.filter((repo) => !Object.hasOwn(record.progress.merges, repo));
  for (const repo of listUnmergedRepos()) {
    await worktrees.open(repo, signal);
    // A crash may have occurred after the branch advanced and before the merge was stored.
    const existingMerge =
      worktrees.needsRecovery && (await findMerge(worktrees.getPlanBranch(repo), task.id, signal));
    if (existingMerge) recordMerge(work, repo, existingMerge);
    else if (repo === packet.home) await packet.finalize(signal);
  }

  // Repeats only if another process moved a plan branch in the meantime.
  while (listUnmergedRepos().length > 0) {
    const commits = new Map<string, string>();
    for (const repo of listUnmergedRepos()) {
      const worktree = worktrees.getWorktree(repo);
      const result = await commitAndMergeUpstream(worktree, `Work on ${task.id}`, signal);
      if (result.outcome === 'conflict') {
        const files = result.files.slice(0, MAX_CONFLICT_FILES);
        const reason = `These files conflict in ${worktree.path}: ${files.join(', ')}.`;
        logFailure(work, { repo, cause: 'conflict', reason, files });
        return { type: 'CONFLICT', conflict: { reason, files } };
      }
      commits.set(repo, result.commit);
    }
    const rejection = await runVerification(work, signal);
    if (rejection) return rejection;
    for (const [repo, commit] of commits) {
      const result = await advancePlanBranch(
        worktrees.getPlanBranch(repo),
        { task: task.id, title: task.title, commit },
        signal,
      );
      if (result.outcome === 'merged') recordMerge(work, repo, result.commit);
    }
  }
  return null;
}

async function mergeWithLock(
  work: MergeableTask,
  repos: string[],
  signal: AbortSignal,
): Promise<TaskEffectResult | null> {
  const { mergeLock } = work.parent;
  const permit = mergeLock.acquire(0, signal);
  if (permit) await work.withWaitReason("another task's merge", permit);
  try {
    await work.blockDuringDrain(signal);
    work.log('merge_start', { repos });
    return await mergeRepos(work, repos, signal);
  } catch (error) {
    if (!signal.aborted)
      logFailure(work, { repo: null, cause: 'git', reason: getErrorMessage(error), files: [] });
    throw error;
  } finally {
    mergeLock.release();
  }
}

async function describeSubmodules({ worktrees, record }: MergeableTask, repo: string): Promise<string[]> {
  const { branch } = worktrees.getWorktree(repo);
  const paths = await listChangedSubmodules(
    worktrees.getPlanBranch(repo),
    record.progress.merges[repo] ?? '',
  ).catch(() => []);
  return paths.map(
    (path) => `The submodule ${path} changed. Push its branch ${branch} before you publish the merge.`,
  );
}

/** Verifies a task whose segments are done and, with git, merges it into the plan's branches. */
export async function mergeTask(work: MergeableTask, signal: AbortSignal): Promise<TaskEffectResult> {
  const { packet, worktrees, segments } = work;
  const repos = [...new Set([...segments.all.map(({ repo }) => repo), packet.home])].filter(
    (repo) => repo !== null,
  );
  const failure = await (repos.length > 0
    ? mergeWithLock(work, repos, signal)
    : runVerification(work, signal));
  if (failure) return failure;

  // The merge is complete, so later errors must not fail the task.
  packet.dropPlaceholderCheckbox();
  const notes: string[] = [];
  try {
    if (packet.home === null) await packet.finalize(signal);
    if (repos.length === 0) await packet.removeStatusCopy();
  } catch (error) {
    if (!signal.aborted)
      work.log('bridge_failed', { request: 'write the packet', reason: getErrorMessage(error) });
    if (work.task.packet) notes.push(`Its packet is not marked as done: ${getErrorMessage(error)}`);
  }
  for (const repo of repos)
    notes.push(...(await describeSubmodules(work, repo)), ...(await worktrees.close(repo, signal)));
  work.record.progress.notes = notes;
  const summary = repos.length > 0 ? `Merged in ${repos.join(', ')}.` : 'Finished.';
  return { type: 'END', outcome: createSuccess([summary, ...notes].join(' ')) };
}
