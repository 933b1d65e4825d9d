import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import { type StepEvent, stepMachine, type StepPort } from '../../../machines/step.ts';
import { createFailure, createSuccess, type Outcome } from '../../../machines/types.ts';
import { truncate, truncateWithNote } from '../../lib/text.ts';
import type { WorkRecord } from '../../tree/record.ts';
import { Work } from '../../tree/work.ts';
import { QuestionWork } from '../question.ts';
import type { WorkContext, WorkWithContext } from '../types.ts';
import type { Invocation } from './interpreter.ts';
import type { WorkflowRecord } from './record.ts';
import { describeError, serialize, toJsonText } from './serialization.ts';

/** A repeatable step that was in flight during this many crashes may be their cause. */
const MAX_AUTOMATIC_ATTEMPTS = 5;

const DECISION_SCHEMA = {
  type: 'object',
  properties: {
    action: { type: 'string', enum: ['retry', 'fail', 'output'] },
    output: { description: 'For the action "output": the JSON value that the step would have returned.' },
  },
  required: ['action'],
  additionalProperties: false,
};

interface Decision {
  action: 'retry' | 'fail' | 'output';
  output?: unknown;
}

interface StepSpec {
  actor: string;
}

interface StepProgress {
  /** Committed before the function is called. */
  started?: boolean;
  /** The serialized output, if the workflow's snapshot does not reflect it. */
  output?: string;
}

export type StepRecord = WorkRecord<StepSpec, StepProgress>;

interface StepHost extends WorkWithContext {
  readonly record: WorkflowRecord;
  /** Starts a queued child, or holds it while the workflow is paused. */
  enqueueChild(child: Work): void;
}

declare module '../../tree/work.ts' {
  interface WorkTypes {
    step: StepWork;
  }
}

/** One run of a workflow's promise actor. */
export class StepWork extends Work<StepSpec, StepProgress, StepEvent, WorkContext> implements StepPort {
  declare readonly parent: StepHost;
  /** Set by the workflow, also after a restart. */
  invocation!: Invocation;
  /** The value or the error, as the machine receives it. */
  result: PromiseSettledResult<unknown> | undefined;

  /** With `progress.started`, the step asks before it runs, unless it is repeatable. */
  static create(parent: WorkWithContext, progress: StepProgress, actor: string): StepWork {
    const { runtime } = parent;
    const record = runtime.tree.createRecord(parent, {
      kind: 'step',
      name: `step: ${actor}`,
      spec: { actor },
      progress,
    });
    return new StepWork(runtime, record, parent).spawn();
  }

  protected get machine() {
    return stepMachine;
  }

  /** A running workflow starts its steps, since only it has their functions. */
  override recover(): void {
    if (this.children.size > 0) this.start();
    else if (!this.parent.isLive || this.parent.isStopRequested)
      this.cancel('Troupe restarted after its workflow was stopped. The outcome of this step is unknown.');
  }

  isOutcomeUnknown(): boolean {
    const { spec, progress, attempt } = this.record;
    if (!progress.started) return false;
    const { repeatable = false } = this.runtime.workflows.get(this.parent.record.spec.workflow) ?? {};
    const isRepeatable = typeof repeatable === 'boolean' ? repeatable : repeatable.includes(spec.actor);
    return !isRepeatable || attempt >= MAX_AUTOMATIC_ATTEMPTS || this.children.size > 0;
  }

  askForOutcome(): void {
    if (this.children.size > 0) return;
    const input = truncateWithNote(
      this.runtime.redactor.redactJson(toJsonText(this.invocation.input)),
      PREVIEW_LENGTH.text,
    );
    const text = `Step "${this.record.spec.actor}" of ${this.parent.record.name} (w${this.parent.id}) was interrupted, so its outcome is unknown. Check its effects, then retry it, fail it, or supply its output.\nInput: ${input}`;
    QuestionWork.create(this, { text, schema: DECISION_SCHEMA }).start();
  }

  execute(): void {
    this.runEffect(async (signal) => {
      await this.blockDuringDrain(signal);
      if (this.record.progress.started) this.record.attempt++;
      this.record.progress.started = true;
      this.markDirty();
      await this.runtime.store.committed(signal);
      signal.throwIfAborted();
      const [result] = await Promise.allSettled([this.invocation.run(signal)]);
      // A function may return early when its signal aborts, so that value is no result.
      signal.throwIfAborted();
      return this.#settle(result);
    });
  }

  /** Keeps the output for a later attempt of the workflow. Without it, that attempt asks for the output. */
  storeOutput(): void {
    if (this.result?.status !== 'fulfilled') return;
    try {
      this.record.progress.output = serialize(this.result.value);
    } catch (error) {
      this.runtime.logger.info(
        { work: this.id, reason: describeError(error) },
        'the output of a step was not stored',
      );
    }
  }

  protected override onChildEnded(_question: Work, { state, text }: Outcome): void {
    if (!this.isLive || this.isStopRequested) return;
    if (state !== 'succeeded') return this.cancel(text);
    const { action, output } = JSON.parse(text) as Decision;
    if (action === 'output') return this.send(this.#settle({ status: 'fulfilled', value: output }));
    if (action === 'fail') {
      const reason = new Error(
        `Step "${this.record.spec.actor}" was interrupted, and the answer to its question was to fail it.`,
      );
      return this.send(this.#settle({ status: 'rejected', reason }));
    }
    this.record.progress.started = false;
    this.record.attempt++;
    this.send({ type: 'RETRY' });
    this.parent.enqueueChild(this);
  }

  protected override onEnded(outcome: Outcome): void {
    this.record.outcome = { ...outcome, text: truncate(outcome.text, PREVIEW_LENGTH.text) };
  }

  #settle(result: PromiseSettledResult<unknown>) {
    this.result = result;
    const outcome =
      result.status === 'fulfilled'
        ? createSuccess(toJsonText(result.value))
        : createFailure('workflow_error', describeError(result.reason));
    return { type: 'END', outcome } as const;
  }
}
