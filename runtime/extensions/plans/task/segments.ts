import { Refusal } from '../../../lib/refusal.ts';
import { toHeadline } from '../../../lib/text.ts';
import type { Work } from '../../../tree/work.ts';
import { type Checkbox, createIdLookup } from '../input/plan.ts';
import { REVIEW_KINDS, type SegmentExpansion, type SegmentProgress } from '../record.ts';
import type { TaskItem } from './types.ts';

/** A task's segments, one per repository. They run sequentially and merge together. */
export class TaskSegments {
  constructor(private readonly work: TaskItem) {}

  get all(): SegmentProgress[] {
    return this.work.record.progress.segments;
  }

  /** The first unfinished segment, or the last one if all are done. */
  get current(): SegmentProgress {
    return this.all.find((segment) => !this.#isDone(segment)) ?? (this.all.at(-1) as SegmentProgress);
  }

  get areDone(): boolean {
    return this.#isDone(this.current);
  }

  get requested(): SegmentExpansion[] {
    return this.work.record.progress.expansions.filter(({ state }) => state === 'requested');
  }

  /** A checkbox outside any Segment heading belongs to the task's own repository. */
  owns({ repo, reason }: SegmentProgress, checkbox: Pick<Checkbox, 'segment'>): boolean {
    const { task } = this.work;
    if (reason !== undefined) return false;
    return (
      task.segments.length <= 1 || (checkbox.segment ?? task.repo)?.toLowerCase() === repo?.toLowerCase()
    );
  }

  listStepNumbers(segment: SegmentProgress): number[] {
    const ownedSteps = this.work.task.steps.filter(({ checkboxes }) =>
      (checkboxes.length > 0 ? checkboxes : [{ segment: null }]).some((checkbox) =>
        this.owns(segment, checkbox),
      ),
    );
    return ownedSteps.length > 0 ? ownedSteps.map(({ number }) => number) : [1];
  }

  /** Finds the first step of `segment` without an approval at the task's review level. */
  findUnapprovedStep(segment: SegmentProgress): number | undefined {
    const level = this.work.task.review;
    if (level === 0 || this.work.isCommand) return undefined;
    return this.listStepNumbers(segment).find((number) => {
      const stepReviews = this.work.record.progress.reviews.filter(
        ({ repo, step }) => repo === segment.repo && step === number,
      );
      return (
        stepReviews.findLast(({ kind }) => REVIEW_KINDS.indexOf(kind) + 1 >= level)?.verdict !== 'APPROVE'
      );
    });
  }

  /** Marks `segment` as unfinished, and stores `finding` for the next worker. */
  requestRework(segment: SegmentProgress, finding: string): void {
    segment.worked = false;
    this.work.record.progress.finding = finding;
  }

  request(worker: Work, name: string, reason: string): string {
    const { parent: plan, task, record } = this.work;
    const ids = Object.keys(plan.definition.branches);
    const repo = createIdLookup(ids, (id) => id)(name);
    if (repo === undefined)
      throw new Refusal(
        'invalid',
        `The plan has no repository "${toHeadline(name)}". It has: ${ids.join(', ') || 'none'}.`,
      );
    if (this.all.some((segment) => segment.repo === repo))
      throw new Refusal('invalid', `${task.id} already has a segment in ${repo}.`);
    const existing = record.progress.expansions.find((expansion) => expansion.repo === repo);
    if (existing) return `A segment in ${repo} was already ${existing.state}.`;

    record.progress.expansions.push({ repo, reason, state: 'requested' });
    this.work.markDirty();
    worker.log('segment_expansion_requested', { repo, reason });
    plan.supervisor.receive(worker, 'escalation', `${task.id} asks for a segment in ${repo}: ${reason}`);
    return 'Requested. Finish your own part; the task does not merge until this is decided.';
  }

  decide(request: SegmentExpansion, approved: boolean, by: string, reason: string): void {
    const { work } = this;
    request.state = approved ? 'approved' : 'denied';
    if (approved) this.all.push({ repo: request.repo, worked: false, reason: request.reason });
    work.markDirty();
    work.logTarget.log('segment_expansion_decided', { repo: request.repo, approved, by, reason });
    if (work.parkedOn === 'reply') work.send({ type: 'WOKE' });
  }

  #isDone(segment: SegmentProgress): boolean {
    return segment.worked && this.findUnapprovedStep(segment) === undefined;
  }
}
