import { setTimeout as sleep } from 'node:timers/promises';
import { type AnyEventObject, matchesState, type StateValue } from 'xstate';
import { decideApproval, listApprovals } from '../operations/commands/approvals.ts';
import { retryRun } from '../operations/commands/jobs.ts';
import { answerQuestion, listQuestions } from '../operations/commands/questions.ts';
import { toDetail } from '../operations/queries/tasks.ts';
import { OPERATOR } from '../tree/caller.ts';
import type { WorkRecord } from '../tree/record.ts';
import { getOutput, hasOutput } from '../work/agent/record.ts';
import { isWorkflow } from '../work/workflow/record.ts';
import { listActors, parseSnapshot } from '../work/workflow/snapshot.ts';
import type { Simulation } from './simulation.ts';
import type { TestRun, TestSnapshot, TestWorkflowRun } from './types.ts';

const POLL_MS = 5;

/** Unlike the API's snapshot, it keeps `Date`, `Map` and the other types that JSON lacks. */
function readStoredSnapshot(record: WorkRecord) {
  const text = isWorkflow(record) ? record.progress.snapshot : undefined;
  return text === undefined ? undefined : parseSnapshot(text);
}

export function readResult(record: WorkRecord): unknown {
  if (isWorkflow(record) && record.state === 'succeeded') return readStoredSnapshot(record)?.output;
  return hasOutput(record) ? getOutput(record) : record.outcome?.text;
}

/** A root of the simulation's tree. It holds only an id, so it stays valid across crashes. */
export class RunHandle implements TestRun {
  readonly id: string;

  constructor(
    protected readonly simulation: Simulation,
    protected readonly workId: number,
  ) {
    this.id = `w${workId}`;
  }

  protected get record(): WorkRecord {
    return this.simulation.runtime.records.get(this.workId) as WorkRecord;
  }

  async getResult(): Promise<unknown> {
    await this.skipTimeUntil('end', () => this.record.state === 'succeeded');
    return readResult(this.record);
  }

  getDetail() {
    return toDetail(this.simulation.runtime, this.record);
  }

  listQuestions() {
    return listQuestions(this.simulation.runtime, OPERATOR, { under: this.id, after: 0, limit: Infinity })
      .items;
  }

  async answer(answer: unknown, id?: string): Promise<void> {
    await this.simulation.commit((runtime) =>
      answerQuestion(runtime, OPERATOR, id ?? this.#getOnlyId('open question', this.listQuestions()), answer),
    );
  }

  listApprovals() {
    const { runtime } = this.simulation;
    const { items } = listApprovals(runtime, OPERATOR, 0, Infinity);
    return items.filter(({ id }) => runtime.tree.get(Number(id.slice(1)))?.root.id === this.workId);
  }

  approve(id?: string): Promise<void> {
    return this.#decide('approve', id);
  }

  deny(id?: string): Promise<void> {
    return this.#decide('deny', id);
  }

  kill(): Promise<void> {
    return this.simulation.commit(({ tree }) => tree.get(this.workId)?.cancel('The test killed it.'));
  }

  async retry(): Promise<void> {
    await this.simulation.commit((runtime) => retryRun(runtime, this.record));
  }

  /** Throws as soon as `isReached` can no longer become true without an action of the test. */
  protected async skipTimeUntil(goal: string, isReached: () => boolean): Promise<void> {
    const { simulation } = this;
    const deadline = performance.now() + simulation.timeoutMs;
    for (;;) {
      await simulation.waitUntilIdle();
      if (isReached()) return;
      const { outcome, name } = this.record;
      const subject = `${this.id} (${name})`;
      if (outcome?.state === 'succeeded') throw new Error(`${subject} ended, and did not ${goal}.`);
      if (outcome)
        throw new Error(
          `${subject} ${outcome.state === 'failed' ? 'failed' : 'was killed'}: ${outcome.text}`,
        );
      if (performance.now() > deadline)
        throw new Error(
          `${subject} did not ${goal} within timeoutMs (${simulation.timeoutMs}). ${this.#describeWait()}`,
        );
      if (simulation.clock.fireNextTimer()) continue;
      if (!this.#hasRealTimeActor) throw new Error(`${subject} cannot ${goal}. ${this.#describeWait()}`);
      await sleep(POLL_MS);
    }
  }

  /** A callback or observable actor has no work item, and can send an event at any time. */
  get #hasRealTimeActor(): boolean {
    const subtree = this.simulation.runtime.tree.get(this.workId)?.getSubtree() ?? [];
    return subtree.some(({ record }) => {
      const snapshot = readStoredSnapshot(record);
      return snapshot && listActors(snapshot).some(({ workId }) => workId === undefined);
    });
  }

  #describeWait(): string {
    const { waitReason } = this.simulation.runtime.tree.get(this.workId) ?? {};
    const waits = [
      ...this.listQuestions().map(({ text }) => `an answer to ${JSON.stringify(text)}`),
      ...this.listApprovals().map(({ subject }) => `approval of ${JSON.stringify(subject)}`),
      ...(waitReason ? [waitReason] : []),
    ];
    const snapshot = readStoredSnapshot(this.record);
    const state = snapshot ? ` in state ${JSON.stringify(snapshot.value)}` : '';
    return `It waits${state} for ${waits.join(', and ') || 'an event, or a call that hangs'}.`;
  }

  async #decide(decision: 'approve' | 'deny', id: string | undefined): Promise<void> {
    await this.simulation.commit((runtime) =>
      decideApproval(runtime, OPERATOR, id ?? this.#getOnlyId('pending approval', this.listApprovals()), {
        decision,
        scope: 'once',
      }),
    );
  }

  #getOnlyId(noun: string, items: { id: string }[]): string {
    if (items[0] && items.length === 1) return items[0].id;
    if (items[0]) throw new Error(`${this.id} has ${items.length} ${noun}s. Pass the id of one.`);
    const { outcome } = this.record;
    throw new Error(
      `${this.id} has no ${noun}. ${outcome ? `It has ended: ${outcome.text}` : this.#describeWait()}`,
    );
  }
}

export class WorkflowRunHandle extends RunHandle implements TestWorkflowRun {
  send(event: AnyEventObject): Promise<'processed' | 'ignored'> {
    return this.simulation.commit(({ tree }) => {
      const work = tree.get(this.workId);
      if (work?.is('workflow')) return work.sendEvent(event) === 'ignored' ? 'ignored' : 'processed';
      throw new Error(`${this.id} accepts no events. It has ended: ${this.record.outcome?.text}`);
    });
  }

  getSnapshot(): TestSnapshot {
    const snapshot = readStoredSnapshot(this.record);
    if (snapshot) return { value: snapshot.value, context: snapshot.context };
    throw new Error(`${this.id} has no snapshot: ${this.record.outcome?.text ?? 'it has not started.'}`);
  }

  async waitForState(value: StateValue): Promise<TestSnapshot> {
    const isReached = () => matchesState(value, this.getSnapshot().value);
    await this.skipTimeUntil(`reach state ${JSON.stringify(value)}`, isReached);
    return this.getSnapshot();
  }
}
