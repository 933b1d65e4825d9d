import { createFailure, type Outcome } from '../../../../machines/types.ts';
import type { AgentWork } from '../../../work/agent/agent.ts';
import { type RunRequest, spawnAgent } from '../../../work/agent/spawn.ts';
import { findRecord } from '../../../operations/commands/address.ts';
import { setPaused } from '../../../operations/commands/pause.ts';
import { localExecutor } from '../../../models/executors/local.ts';
import { ProcessWork } from '../../../work/process.ts';
import type { Attribution } from '../../../tree/record.ts';
import { waitWithTimeout } from '../../../lib/async.ts';
import { createTaskScope } from './access.ts';
import type { TaskSegments } from './segments.ts';
import type { TaskItem } from './types.ts';
import type { TaskWorktrees } from './worktrees.ts';

/* Adds a task's agents and commands to the tree. The caller starts them. */

export interface SegmentedTask extends TaskItem {
  readonly segments: TaskSegments;
  readonly worktrees: TaskWorktrees;
}

/** How long to wait for the process scan to confirm that an exited command left no descendants. */
const PROCESS_SCAN_TIMEOUT_MS = 250;

function createAttribution(work: TaskItem, repo: string | null, role: string, ordinal: number): Attribution {
  work.record.attribution = { ...work.record.attribution, repoId: repo ?? undefined };
  return { ...work.record.attribution, role, agentId: `${work.task.id}-${role}-${ordinal}` };
}

export const getAgentName = ({ task, parent }: TaskItem): string => task.agent ?? parent.definition.agent;

export const getAgentConfig = (work: TaskItem) => work.settings.agents.get(getAgentName(work));

/** Workers and reviewers get the same placement, because a reviewer must see the worker's files. */
function getPlacement(work: TaskItem): Pick<RunRequest, 'mode' | 'labels'> {
  const { mode, labels } = work.task;
  if (work.isRemote) return { mode: 'remote', labels: labels ?? getAgentConfig(work)?.labels ?? {} };
  return { mode: mode ?? undefined };
}

export function spawnTaskAgent(
  work: SegmentedTask,
  role: string,
  ordinal: number,
  request: RunRequest,
  grants: string[] = [],
): AgentWork {
  const { repo } = work.segments.current;
  const agent = spawnAgent(
    work.runtime,
    { ...request, ...getPlacement(work) },
    {
      parent: work,
      attribution: createAttribution(work, repo, role, ordinal),
      assignment: {
        name: `${role} ${ordinal} of ${work.task.id}`,
        workspace: work.isRemote ? undefined : work.worktrees.getWorkingDirectory(repo),
        readable: work.worktrees.readablePaths,
        grants,
      },
    },
  );
  if (work.isPaused()) setPaused([agent], true);
  return agent;
}

/** Plan commands need no approval, because the operator wrote them. */
export function spawnTaskCommand(
  work: SegmentedTask,
  role: string,
  ordinal: number,
  command: string,
  repo: string | null,
): ProcessWork {
  const { parent, worktrees, task } = work;
  const scope = createTaskScope(work, worktrees.getWorkingDirectory(repo), worktrees.readablePaths);
  const env = { TROUPE_PLAN: parent.batchId, TROUPE_TASK: task.id, TROUPE_REPO: repo ?? '' };
  const process = ProcessWork.create(work, { command, env, ...scope }, localExecutor);
  process.record.attribution = createAttribution(work, repo, role, ordinal);
  return process;
}

/** Waits for the outcome of child `id`, then cancels its descendants so that none writes during a merge. */
export async function waitForOutcome(work: TaskItem, id: number, signal: AbortSignal): Promise<Outcome> {
  const { runtime } = work;
  const child = runtime.tree.get(id);
  if (!child) {
    await runtime.store.committed(signal);
    return findRecord(runtime, id)?.outcome ?? createFailure('unknown', `w${id} is no longer in the store.`);
  }
  let outcome: Outcome;
  if (child.is('process')) {
    outcome = await child.waitForResult(signal);
    if (child.isLive) await waitWithTimeout(PROCESS_SCAN_TIMEOUT_MS, child.waitForSubtreeEnd());
  } else {
    await child.waitForEnd(signal);
    outcome = child.record.outcome as Outcome;
    // A batch that the worker did not join may still be doing part of the task.
    for (const batch of child.getSubtree())
      if (batch.is('batch') && outcome.state === 'succeeded')
        await work.withWaitReason('a batch that its worker started', batch.waitForEnd(signal));
  }
  signal.throwIfAborted();
  const isGone = () => !child.isLive && child.children.size === 0;
  if (!isGone()) child.cancel('Its task no longer waits for it.');
  await child.waitUntil(isGone, signal);
  return outcome;
}
