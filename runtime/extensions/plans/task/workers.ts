import { PREVIEW_LENGTH } from '../../../../machines/events.ts';
import { createFailure, type Outcome } from '../../../../machines/types.ts';
import { isAgent } from '../../../work/agent/record.ts';
import type { QuestionRecord } from '../../../work/question.ts';
import { findRecord } from '../../../operations/commands/address.ts';
import { getErrorMessage } from '../../../lib/refusal.ts';
import { truncate, truncateToTail } from '../../../lib/text.ts';
import type { Work } from '../../../tree/work.ts';
import { resetToUpstream } from '../../../os/git/commits.ts';
import { WORKER_TOOLS } from '../grants.ts';
import { appendSandboxHint } from './access.ts';
import type { PacketFiles } from './packet.ts';
import { createWorkerPrompt } from './prompts.ts';
import type { TaskReviews } from './reviews.ts';
import {
  getAgentName,
  type SegmentedTask,
  waitForOutcome,
  spawnTaskAgent,
  spawnTaskCommand,
} from './spawn.ts';
import type { TaskEffectResult } from './types.ts';

/** Runs a task's iterations: a sequence of worker agents, or its command. */
export class TaskWorkers {
  /** The last worker that ended. Its stored record is stale until the next commit. */
  #lastEnded: Work | undefined;

  constructor(private readonly work: SegmentedTask & { packet: PacketFiles; reviews: TaskReviews }) {}

  /** Starts a worker, unless one has an unprocessed outcome, and waits for it. */
  async run(signal: AbortSignal): Promise<TaskEffectResult> {
    const { work } = this;
    const { progress } = work.record;
    if (progress.worker?.state === 'cut_off') return { type: 'INTERRUPTED' };
    try {
      if (!work.hasWorker()) this.#start();
    } catch (error) {
      return {
        type: 'WORKED',
        outcome: createFailure('spawn_failure', getErrorMessage(error)),
        progressed: false,
      };
    }
    const { id = 0 } = progress.worker ?? {};
    const outcome = await waitForOutcome(work, id, signal);
    progress.worker = { id, state: 'heard' };
    return this.#processOutcome(id, outcome);
  }

  /** A task is `queued` with children only while recovery terminates its interrupted commands. */
  onChildEnded(child: Work): void {
    const { work } = this;
    const { worker } = work.record.progress;
    if (child.id === worker?.id) this.#lastEnded = child;
    if (child.id === worker?.id && isAgent(child.record)) {
      const question = findRecord(work.runtime, child.record.progress.escalationId ?? 0);
      work.record.progress.unanswered = (question as QuestionRecord | undefined)?.spec.text;
      work.markDirty();
      work.packet.removeDoneMarker();
    }
    if (child.record.kind !== 'process' || work.phase !== 'queued') return;
    if (child.id === worker?.id) worker.state = 'cut_off';
    else this.#recordRecovery('verify_again', 'its verification', 'The merge begins again.');
    work.markDirty();
  }

  /** Reverts the changes of an interrupted command, so that it can run again. */
  async resetWorktree(signal: AbortSignal): Promise<TaskEffectResult> {
    const { worktrees, segments, record, task } = this.work;
    const repo = segments.current.repo ?? '';
    const { id = 0 } = record.progress.worker ?? {};
    // A conflict must fail the task: after parking, it would return to the same interrupted command.
    const rescueRef = await worktrees
      .open(repo, signal)
      .then(() => resetToUpstream(worktrees.getWorktree(repo), `Interrupted work on ${task.id}`, signal))
      .catch((error: unknown) => {
        throw signal.aborted ? error : new Error(getErrorMessage(error));
      });
    record.progress.worker = { id, state: 'heard' };
    worktrees.invalidate();
    this.#recordRecovery(
      'start_over',
      'its command',
      `It runs again in a clean worktree. Its earlier changes are saved as ${rescueRef}.`,
    );
    return { type: 'PREPARED' };
  }

  #recordRecovery(action: string, activity: string, detail: string): void {
    const { parent, task } = this.work;
    parent.supervisor.record({
      action,
      taskId: task.id,
      context: `Troupe stopped while ${activity} was running.`,
      detail,
    });
  }

  #start(): void {
    const { work } = this;
    const { task, record, segments } = work;
    const ordinal = ++record.progress.workers;
    const worker =
      task.work.kind === 'shell'
        ? spawnTaskCommand(work, 'shell', ordinal, task.work.command, segments.current.repo)
        : spawnTaskAgent(
            work,
            'worker',
            ordinal,
            { task: createWorkerPrompt(work), agent: getAgentName(work) },
            [...WORKER_TOOLS],
          );
    record.progress.worker = { id: worker.id, state: 'open' };
    worker.start();
  }

  #processOutcome(id: number, outcome: Outcome): TaskEffectResult {
    const { isCommand, packet, record, reviews, runtime, segments } = this.work;
    const segment = segments.current;
    if (isCommand) {
      segment.worked = outcome.state === 'succeeded';
      const output = truncateToTail(outcome.text);
      const text = outcome.state === 'failed' ? appendSandboxHint(this.work, output) : output;
      return { type: 'WORKED', outcome: { ...outcome, text }, progressed: segment.worked };
    }
    packet.readStatus();
    const worker = this.#lastEnded?.id === id ? this.#lastEnded.syncRecord() : findRecord(runtime, id);
    const wrappedUp = worker && isAgent(worker) && worker.progress.loop?.wrappingUp;
    // Without checkboxes, a successful worker counts as finished unless it was told to wrap up.
    if (outcome.state === 'succeeded') segment.worked = packet.isSegmentChecked(segment) ?? !wrappedUp;
    const dropped = segment.worked ? packet.listDroppedSteps() : [];
    if (dropped.length > 0)
      segments.requestRework(
        segment,
        `The checklist is missing the checkboxes of step ${dropped.join(', ')}. Restore them, and do that work.`,
      );
    if (segment.worked) record.progress.finding = undefined;
    record.progress.lastFailure =
      outcome.state === 'failed'
        ? `The last worker failed (${outcome.exitClass}): ${truncate(outcome.text, PREVIEW_LENGTH.text)}`
        : undefined;

    const score =
      (record.progress.checklist?.checked ?? 0) +
      reviews.approvalCount +
      segments.all.filter(({ worked }) => worked).length;
    const progressed = score > record.progress.best;
    record.progress.best = Math.max(score, record.progress.best);
    return { type: 'WORKED', outcome, progressed };
  }
}
