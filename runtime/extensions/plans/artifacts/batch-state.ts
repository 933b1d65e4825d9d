import { dirname } from 'node:path';
import { PREVIEW_LENGTH } from '../../../../machines/events.ts';
import { addUsage, NO_SPEND, type Spend } from '../../../tree/budget/spend.ts';
import type { OperationContext } from '../../../operations/context.ts';
import { truncate } from '../../../lib/text.ts';
import type { Task } from '../input/plan.ts';
import type { PlanDefinition, PlanRecord, TaskRecord } from '../record.ts';
import { sortTasks, isSettled, computeTaskStates, getStartedTasks, type TaskState } from '../task-states.ts';
import type { PlanAgent } from '../views/schemas.ts';

/* The formats of `batch-state.json` and `batch-history.json`, which Taskplane's dashboard reads. */

/** Marks a `batch-state.json` that Troupe may replace. Taskplane resumes its own batches from that file. */
export const WRITER = 'troupe';

const TASK_STATUSES: Record<TaskState, string> = {
  pending: 'pending',
  blocked: 'pending',
  running: 'running',
  parked: 'stalled',
  succeeded: 'succeeded',
  failed: 'failed',
  cancelled: 'failed',
  skipped: 'skipped',
};
const FINAL_PHASES = { succeeded: 'completed', failed: 'failed', cancelled: 'stopped' };
const HISTORY_STATUSES = { succeeded: 'completed', failed: 'failed', cancelled: 'aborted' };

interface TaskEntry {
  task: Task;
  state: TaskState;
  record: TaskRecord | undefined;
}

/** Troupe has no waves. It reports the tasks at each depth of the dependency graph as one. */
export function groupIntoWaves(
  runtime: OperationContext,
  plan: PlanRecord,
  { tasks }: PlanDefinition,
): TaskEntry[][] {
  const started = getStartedTasks(runtime, plan);
  const states = computeTaskStates(tasks, plan, started);
  const depths = new Map<string, number>();
  const waves: TaskEntry[][] = [];
  for (const task of sortTasks(tasks).filter(({ done }) => !done)) {
    const depth = task.dependsOn.reduce((max, id) => Math.max(max, (depths.get(id) ?? -1) + 1), 0);
    depths.set(task.id, depth);
    (waves[depth] ??= []).push({
      task,
      state: states.get(task.id) ?? 'pending',
      record: started.get(task.id),
    });
  }
  return waves;
}

const listIds = (entries: TaskEntry[]) => entries.map(({ task }) => task.id);
const getLane = ({ record }: TaskEntry) => record?.attribution?.laneNumber ?? 0;
const isComplete = (wave: TaskEntry[]) => wave.every(({ state }) => isSettled(state));
const getExitReason = ({ record }: TaskEntry) => truncate(record?.outcome?.text ?? '', PREVIEW_LENGTH.tool);

function countTasks(entries: TaskEntry[]) {
  const count = (...states: TaskState[]) => entries.filter(({ state }) => states.includes(state)).length;
  return {
    totalTasks: entries.length,
    succeededTasks: count('succeeded'),
    failedTasks: count('failed', 'cancelled'),
    skippedTasks: count('skipped'),
    blockedTasks: count('blocked'),
  };
}

function toTaskState(entry: TaskEntry) {
  const { task, state, record } = entry;
  const statusFile = record?.progress.status?.file;
  // A merged task's checklist was removed with its worktree, and the user's copy is not updated yet.
  const hasChecklist = state !== 'succeeded';
  return {
    taskId: task.id,
    laneNumber: getLane(entry),
    status: TASK_STATUSES[state],
    taskFolder: (hasChecklist && (statusFile ? dirname(statusFile) : task.packet?.folder)) || '',
    repoId: task.repo ?? undefined,
    startedAt: record?.startedAt ?? null,
    endedAt: record?.endedAt ?? null,
    doneFileFound: state === 'succeeded',
    exitReason: getExitReason(entry),
  };
}

/** `agents` is the registry, oldest first. */
export function toBatchState(
  plan: PlanRecord,
  { branches }: PlanDefinition,
  waves: TaskEntry[][],
  agents: PlanAgent[],
) {
  const entries = waves.flat();
  const byLane = Map.groupBy(entries, getLane);
  const lanes = Array.from({ length: plan.spec.lanes }, (_, index) => {
    const laneNumber = index + 1;
    const laneId = `lane-${laneNumber}`;
    const worker = agents.findLast(
      ({ lane, role }) => lane === laneNumber && (role === 'worker' || role === 'shell'),
    );
    // The dashboard opens the conversation of the agent whose id is the lane's session name.
    const session = worker?.agent_id ?? laneId;
    return {
      laneNumber,
      laneId,
      laneSessionId: session,
      tmuxSessionName: session,
      repoId: worker?.repo_id ?? undefined,
      branch: branches[worker?.repo_id ?? '']?.name ?? '',
      taskIds: listIds(byLane.get(laneNumber) ?? []),
    };
  });
  const openWave = waves.findIndex((wave) => !isComplete(wave));
  return {
    writer: WRITER,
    batchId: plan.ref,
    phase: plan.outcome ? FINAL_PHASES[plan.outcome.state] : plan.progress.paused ? 'paused' : 'executing',
    mode: Object.keys(branches).length > 1 ? 'workspace' : 'repo',
    startedAt: plan.startedAt,
    endedAt: plan.endedAt,
    currentWaveIndex: openWave < 0 ? waves.length - 1 : openWave,
    totalWaves: waves.length,
    wavePlan: waves.map(listIds),
    lanes,
    tasks: entries.map(toTaskState),
    ...countTasks(entries),
    mergeResults: [],
    errors: entries
      .filter(({ state }) => state === 'failed')
      .map((entry) => `${entry.task.id}: ${getExitReason(entry)}`),
  };
}

const toTokens = ({ inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, usd }: Spend) => ({
  input: inputTokens,
  output: outputTokens,
  cacheRead: cacheReadTokens,
  cacheWrite: cacheWriteTokens,
  costUsd: usd,
});

function summarizeEntries(entries: TaskEntry[]) {
  const records = entries.flatMap(({ record }) => record ?? []);
  const startedAt = Math.min(...records.map((record) => record.startedAt));
  return {
    durationMs: Math.max(0, ...records.map(({ endedAt }) => (endedAt ?? 0) - startedAt)),
    tokens: toTokens(records.reduce((sum, { spend }) => addUsage(sum, spend, spend.usd), NO_SPEND)),
  };
}

/** Null until the plan has ended. */
export function toHistoryEntry(
  { ref, outcome, startedAt, endedAt, spend }: PlanRecord,
  waves: TaskEntry[][],
) {
  if (!outcome || endedAt === null) return null;
  return {
    batchId: ref,
    status: HISTORY_STATUSES[outcome.state],
    startedAt,
    endedAt,
    durationMs: endedAt - startedAt,
    totalWaves: waves.length,
    ...countTasks(waves.flat()),
    tokens: toTokens(spend),
    tasks: waves.flatMap((wave, index) =>
      wave.map((entry) => ({
        taskId: entry.task.id,
        status: entry.state === 'blocked' ? entry.state : TASK_STATUSES[entry.state],
        wave: index + 1,
        lane: getLane(entry),
        exitReason: getExitReason(entry),
        ...summarizeEntries([entry]),
      })),
    ),
    waves: waves.map((wave, index) => ({
      wave: index + 1,
      tasks: listIds(wave),
      mergeStatus: isComplete(wave) ? 'succeeded' : 'failed',
      ...summarizeEntries(wave),
    })),
  };
}
