import { relative } from 'node:path';
import { isAcp } from '../../../config/acp.ts';
import { truncateWithNote } from '../../../lib/text.ts';
import { REVIEW_KINDS, type TaskReview } from '../record.ts';
import { getAgentConfig, type SegmentedTask } from './spawn.ts';

const MAX_DIFF_LENGTH = 60_000;

const joinParagraphs = (...parts: (string | false | null | undefined)[]) =>
  parts.filter(Boolean).join('\n\n');
const getTaskText = ({ task: { work } }: SegmentedTask) =>
  work.kind === 'agent' ? work.prompt : work.command;

export function createWorkerPrompt(work: SegmentedTask): string {
  const { task, segments, worktrees, record, parent } = work;
  const { repo, reason } = segments.current;
  const { finding, status, workers, unanswered, lastFailure } = record.progress;
  const statusFile = status && relative(worktrees.getWorkingDirectory(repo), status.file);
  const otherRepos = Object.keys(parent.definition.branches).filter((id) => id !== repo);
  const kind = REVIEW_KINDS[task.review - 1];
  const config = getAgentConfig(work);
  const hasTools = !(config && isAcp(config));
  return joinParagraphs(
    getTaskText(work),
    '---',
    `You are the worker on task ${task.id}. Answer when your part is done.`,
    statusFile &&
      `Its checklist is ${statusFile}. Tick each box there as you finish it, and note what the next worker would need to know: if you run out of context, it continues from that file.`,
    workers > 1 &&
      `Others have worked on this task before you. ${status ? 'Read the checklist' : 'See what they did'} first.`,
    repo !== null &&
      'Your directory is a git worktree of your own. Stay on its branch; Troupe commits and merges your work.',
    otherRepos.length > 0 && `Do only the part of the task that is in the repository "${repo}".`,
    otherRepos.length > 0 &&
      hasTools &&
      `For work in another (${otherRepos.join(', ')}) that the task does not foresee, call request_segment_expansion.`,
    reason && `This part was added while the task ran: ${reason}`,
    kind && "Each step needs a reviewer's approval before the task merges.",
    kind &&
      hasTools &&
      `Call review_step with kind "plan" before you begin a step${kind === 'plan' ? '' : `, and with kind "${kind}" when you have finished it`}.`,
    hasTools && 'Answer a message with notify_supervisor. If you are stuck, call escalate_to_supervisor.',
    lastFailure,
    unanswered &&
      `The last worker ended while it waited on this question. Nobody has answered it, so ask again, with wait:\n${unanswered}`,
    finding && `Fix this first:\n${finding}`,
  );
}

const REVIEW_FOCUS = {
  plan: 'the approach to',
  code: 'the approach and the code of',
  tests: 'the approach, the code and the tests of',
};

export function createReviewerPrompt(
  work: SegmentedTask,
  { step, kind }: Pick<TaskReview, 'step' | 'kind'>,
  notes: string,
  diff: string,
): string {
  const { status } = work.record.progress;
  return joinParagraphs(
    `Review ${REVIEW_FOCUS[kind]} step ${step} of task ${work.task.id}. You are in the worker's directory: read what you need, and change nothing.`,
    'Begin your answer with the line "Verdict: " and one word: APPROVE, REVISE (it needs the fixes that you list), RETHINK (the approach is wrong) or UNAVAILABLE (you cannot judge).',
    `The task:\n${getTaskText(work)}`,
    status && `Its checklist:\n${status.text}`,
    notes && `The worker says:\n${notes}`,
    diff && `The changes so far:\n${truncateWithNote(diff, MAX_DIFF_LENGTH)}`,
  );
}
