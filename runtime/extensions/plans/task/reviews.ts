import { PREVIEW_LENGTH, type ReviewVerdict } from '../../../../machines/events.ts';
import { createFailure, type Outcome } from '../../../../machines/types.ts';
import { Refusal } from '../../../lib/refusal.ts';
import { truncateWithNote, truncate } from '../../../lib/text.ts';
import { Semaphore } from '../../../lib/semaphore.ts';
import type { Work } from '../../../tree/work.ts';
import { describeWorktreeChanges } from '../../../os/git/commits.ts';
import { createReviewerPrompt } from './prompts.ts';
import { type TaskReview, REVIEW_KINDS } from '../record.ts';
import { getAgentName, type SegmentedTask, waitForOutcome, spawnTaskAgent } from './spawn.ts';
import type { TaskEffectResult } from './types.ts';

const MAX_FINDINGS_LENGTH = 8000;
const VERDICT_PATTERN = '(APPROVE|REVISE|RETHINK|UNAVAILABLE)';
const LABELLED_VERDICT = new RegExp(`^[ \\t#*_]*verdict[\\s:*_\`]+${VERDICT_PATTERN}D?(?![a-z])`, 'gim');
const LEADING_VERDICT = new RegExp(`^[\\s#*_\`]*${VERDICT_PATTERN}(?![A-Za-z])`, 'g');

type ReviewRequest = Pick<TaskReview, 'step' | 'kind'> & { notes: string };

/** Reads a "Verdict:" line or the first word. Returns UNAVAILABLE for no verdict or conflicting ones. */
export function parseVerdict(answer: string): ReviewVerdict {
  const words = [...answer.matchAll(LABELLED_VERDICT), ...answer.matchAll(LEADING_VERDICT)].map(([, word]) =>
    word?.toUpperCase(),
  );
  return new Set(words).size === 1 ? (words[0] as ReviewVerdict) : 'UNAVAILABLE';
}

/** Runs a task's reviews serially: those that its worker requests, then any that are still missing. */
export class TaskReviews {
  readonly #lock = new Semaphore(() => 1);

  constructor(private readonly work: SegmentedTask) {}

  get #all(): TaskReview[] {
    return this.work.record.progress.reviews;
  }

  get approvalCount(): number {
    const approved = this.#all.filter(({ verdict }) => verdict === 'APPROVE');
    return new Set(approved.map(({ repo, step }) => `${repo} ${step}`)).size;
  }

  /** Runs a review that the worker requested. */
  async request(
    request: ReviewRequest,
    signal: AbortSignal,
  ): Promise<{ verdict: ReviewVerdict; findings: string }> {
    const { segments } = this.work;
    const steps = segments.listStepNumbers(segments.current);
    if (!steps.includes(request.step))
      throw new Refusal(
        'invalid',
        `Your part has no step ${request.step}. Its steps are: ${steps.join(', ')}.`,
      );
    const { verdict, outcome } = await this.#review(request, signal);
    return { verdict, findings: truncateWithNote(outcome.text, MAX_FINDINGS_LENGTH) };
  }

  /** Runs the first missing review, after the worker has finished. */
  async runPendingReview(signal: AbortSignal): Promise<TaskEffectResult> {
    const { segments, task } = this.work;
    const segment = segments.current;
    const step = segments.findUnapprovedStep(segment) ?? 1;
    const kind = REVIEW_KINDS[task.review - 1] ?? 'code';
    const { verdict, outcome } = await this.#review({ step, kind, notes: '' }, signal);
    const findings = truncateWithNote(outcome.text, MAX_FINDINGS_LENGTH);
    if (verdict === 'UNAVAILABLE') {
      const noVerdict = createFailure(
        'unknown',
        `The reviewer gave no verdict on step ${step}. It said: ${findings}`,
      );
      return { type: 'REVIEW_FAILED', outcome: outcome.state === 'succeeded' ? noVerdict : outcome };
    }
    if (verdict !== 'APPROVE')
      segments.requestRework(segment, `The review of step ${step} says:\n${findings}`);
    return { type: 'REVIEWED' };
  }

  /** Stores the verdict in the same commit as the reviewer's outcome. */
  onChildEnded(child: Work, { state, text }: Outcome): void {
    const review = this.#all.find(({ reviewer }) => reviewer === child.id);
    if (!review) return;
    const verdict = (review.verdict = state === 'succeeded' ? parseVerdict(text) : 'UNAVAILABLE');
    const fields = { step: review.step, kind: review.kind, reviewer: `w${child.id}` };
    const { logTarget } = this.work;
    if (verdict === 'UNAVAILABLE')
      logTarget.log('review_failed', { ...fields, verdict, reason: truncate(text, PREVIEW_LENGTH.text) });
    else
      logTarget.log('review_completed', { ...fields, verdict, summary: truncate(text, PREVIEW_LENGTH.text) });
    this.work.markDirty();
  }

  async #review(
    request: ReviewRequest,
    signal: AbortSignal,
  ): Promise<{ verdict: ReviewVerdict; outcome: Outcome }> {
    await this.#lock.acquire(0, signal);
    try {
      // After a restart or a steering message, a review may be running with no caller waiting for it.
      const pending = this.#all.find(({ verdict }) => verdict === null);
      const isSameReview = pending?.step === request.step && pending.kind === request.kind;
      if (pending && !isSameReview) await waitForOutcome(this.work, pending.reviewer, signal);
      const review = pending && isSameReview ? pending : await this.#start(request, signal);
      const outcome = await waitForOutcome(this.work, review.reviewer, signal);
      return { verdict: review.verdict ?? 'UNAVAILABLE', outcome };
    } finally {
      this.#lock.release();
    }
  }

  async #start({ step, kind, notes }: ReviewRequest, signal: AbortSignal): Promise<TaskReview> {
    const { work } = this;
    const { repo } = work.segments.current;
    const diff = repo === null ? '' : await describeWorktreeChanges(work.worktrees.getWorktree(repo), signal);
    signal.throwIfAborted();
    const task = createReviewerPrompt(work, { step, kind }, notes, diff);
    const agent = work.parent.definition.reviewer ?? getAgentName(work);
    const reviewer = spawnTaskAgent(work, 'reviewer', this.#all.length + 1, { task, agent });
    const review = { repo, step, kind, reviewer: reviewer.id, verdict: null };
    this.#all.push(review);
    work.markDirty();
    work.logTarget.log('review_requested', { step, kind, reviewer: `w${reviewer.id}` });
    reviewer.start();
    return review;
  }
}
