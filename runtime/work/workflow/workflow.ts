import type { StateValue } from 'xstate';
import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import { createSuccess, type Outcome, type Stop } from '../../../machines/types.ts';
import { type WorkflowEvent, workflowMachine, type WorkflowPort } from '../../../machines/workflow.ts';
import { Refusal } from '../../lib/refusal.ts';
import { truncateWithNote } from '../../lib/text.ts';
import type { Executor } from '../../models/executors/executor.ts';
import { localExecutor } from '../../models/executors/local.ts';
import type { WorkRecord } from '../../tree/record.ts';
import { Work } from '../../tree/work.ts';
import { getInheritedPermissions } from '../agent/agent.ts';
import { getDirectPermissions } from '../job.ts';
import { resolveWorkspace } from '../owner-workspace.ts';
import { logToolResult } from '../tool-call.ts';
import type { Permissions, ToolHost, WorkContext } from '../types.ts';
import { getDefinition, getVersion, parseEvent } from './definition.ts';
import {
  readSnapshot,
  toDisplayValue,
  toRunKey,
  type WorkflowProgress,
  type WorkflowSpec,
} from './record.ts';
import { InvocationError } from './results.ts';
import { WorkflowRunner } from './runner.ts';
import { describeError, toJsonText } from './serialization.ts';

declare module '../../tree/work.ts' {
  interface WorkTypes {
    workflow: WorkflowWork;
  }
}

/** One run of a user's machine. */
export class WorkflowWork
  extends Work<WorkflowSpec, WorkflowProgress, WorkflowEvent, WorkContext>
  implements WorkflowPort, ToolHost
{
  readonly resultLimit = 4_000_000;

  /** Set while the user's machine runs. */
  #runner: WorkflowRunner | undefined;
  /** The children that ended before the machine was restored. */
  readonly #endedChildren = new Map<number, WorkRecord>();

  protected get machine() {
    return workflowMachine;
  }

  get isPaused(): boolean {
    return this.record.progress.paused ?? false;
  }

  /** The machine's state and context, as JSON data. Undefined if it never started. */
  getState(): { value: StateValue; context: unknown } | undefined {
    const { value } = this.record.progress;
    if (value === undefined) return undefined;
    const context = this.#runner
      ? toDisplayValue(this.runtime.redactor, this.#runner.snapshot.context)
      : readSnapshot(this.runtime, this.record)?.context;
    return { value, context };
  }

  // ToolHost

  get permissions(): Permissions {
    return getInheritedPermissions(this.parent) ?? getDirectPermissions(this);
  }

  get workspace(): string {
    return resolveWorkspace(this.getLineage().find((work) => work.is('agent')) ?? this);
  }

  /** A remote agent must not reach the daemon's machine through a workflow. */
  executor(): Promise<Executor> {
    const agent = this.getLineage().find((work) => work.is('agent'));
    return agent?.record.spec.mode === 'remote' ? agent.executor() : Promise.resolve(localExecutor);
  }

  // Starting

  override spawn(): this {
    const key = this.#runKey;
    if (key && this.isLive) this.runtime.workflowKeys.set(key, this);
    return super.spawn();
  }

  get #runKey(): string | undefined {
    const { owner, spec } = this.record;
    return spec.key === undefined ? undefined : toRunKey(owner, spec.workflow, spec.key);
  }

  override start(): void {
    const { spec, progress } = this.record;
    this.startTimeout(spec.timeoutSeconds);
    if (this.phase !== 'queued') return;
    try {
      const definition = getDefinition(this.runtime.workflows, spec.workflow);
      this.#runner = new WorkflowRunner(this, definition, this.#endedChildren);
      this.log('workflow_started', {
        workflow: spec.workflow,
        version: getVersion(definition),
        resumed: progress.snapshot !== undefined,
      });
    } catch (error) {
      return this.#parkOnVersion(error);
    }
    this.send({ type: 'START' });
  }

  #parkOnVersion(error: unknown): void {
    const { spec, progress } = this.record;
    const reason = this.#formatError(error);
    this.setWaitReason(
      `version ${progress.version} of workflow "${spec.workflow}", or a migration from it. ${reason}`,
    );
    this.log('workflow_parked', { reason });
    this.send({ type: 'PARK', reason: 'version' });
  }

  /** Returns a failed run to its last snapshot, as a new attempt. */
  retryRun(): void {
    this.record.progress.lastRetriedId = this.runtime.tree.ids.last;
    this.record.progress.paused = undefined;
    this.reopen();
    this.start();
  }

  startMachine(): void {
    this.#runner?.start();
    this.#endedChildren.clear();
  }

  // Running

  /**
   * The caller must wait for the commit before it acknowledges. Throws a `Refusal` if `event` is not accepted.
   * Returns `discarded` if it failed the run, so that the stored snapshot does not include it.
   */
  sendEvent(event: unknown): 'processed' | 'ignored' | 'discarded' {
    // An overdue timer comes first, as it would have without a restart.
    this.#runner?.fireTimers(this.runtime.clock.now() - 1);
    const runner = this.#runner;
    if (runner) {
      const { snapshot } = this.record.progress;
      if (!runner.send(parseEvent(runner.definition, event))) return 'ignored';
      return this.isStopRequested && this.record.progress.snapshot === snapshot ? 'discarded' : 'processed';
    }
    const reason =
      this.parkedOn === 'version'
        ? `waits for ${this.waitReason}`
        : `${this.isLive ? 'is ending' : 'has ended'}.`;
    throw new Refusal('conflict', `w${this.id} accepts no events: it ${reason}`);
  }

  setPaused(paused: boolean): void {
    if (paused === this.isPaused) return;
    this.record.progress.paused = paused;
    this.log(paused ? 'workflow_paused' : 'workflow_resumed', {});
    this.markDirty();
    this.send({ type: paused ? 'PAUSE' : 'RESUME' });
  }

  dispatch(): void {
    this.#runner?.checkpoint();
  }

  enqueueChild(child: Work): void {
    this.#runner?.enqueue(child);
  }

  protected override onChildEnded(child: Work, outcome: Outcome): void {
    if (child.is('tool_call')) {
      logToolResult(child, outcome);
      // A restored or retried run reads the result from this record, so it is not truncated.
      child.record.outcome = outcome;
    }
    const runner = this.#runner;
    if (runner) runner.deliver(child);
    else this.#endedChildren.set(child.id, child.record);
    const isConsumed = runner && !this.isStopRequested;
    if (!isConsumed && child.is('step')) child.storeOutput();
  }

  // Ending

  /** Stops what is still live below the run, and then ends it. */
  finish(output: unknown): void {
    this.#stopRunner();
    const end = () =>
      this.send({
        type: 'END',
        outcome: createSuccess(this.runtime.redactor.redactJson(toJsonText(output))),
      });
    const remaining = [...this.children].filter((child) => child.isLive || child.children.size > 0);
    if (remaining.length === 0) return end();
    for (const child of remaining) child.cancel(`Workflow w${this.id} reached its final state.`);
    void Promise.all(remaining.map((child) => child.waitForSubtreeEnd())).then(() => this.isLive && end());
  }

  fail(error: unknown): void {
    this.#stopRunner();
    const { value } = this.record.progress;
    const location = value === undefined ? 'at its start' : `after state ${JSON.stringify(value)}`;
    const isWorkError = error instanceof InvocationError;
    const stack = Error.isError(error) && !isWorkError && error.stack;
    if (stack)
      this.runtime.logger.error(
        { work: this.id, stack: this.runtime.redactor.redact(stack) },
        'a workflow failed',
      );
    this.cancel(
      `The workflow failed ${location}: ${isWorkError ? `${error.workId}: ` : ''}${this.#formatError(error)}`,
      {
        exitClass: isWorkError && error.exitClass === 'budget_exhausted' ? error.exitClass : 'workflow_error',
      },
    );
  }

  #formatError(error: unknown): string {
    return truncateWithNote(this.runtime.redactor.redact(describeError(error)), PREVIEW_LENGTH.text);
  }

  override abort(stop: Stop): void {
    super.abort(stop);
    this.#stopRunner();
    this.waitReason = undefined;
    if (stop.cascade) return;
    for (const child of this.children) {
      const isCall = child.is('step') || child.is('tool_call') || child.is('question');
      if (isCall && child.phase !== 'running') child.cancel('Its workflow was killed.');
    }
  }

  override suspend(): Promise<void> {
    this.#stopRunner();
    return super.suspend();
  }

  #stopRunner(): void {
    const runner = this.#runner;
    this.#runner = undefined;
    runner?.stop();
  }

  protected override onEnded({ state, exitClass, text }: Outcome): void {
    const key = this.#runKey;
    if (key) this.runtime.workflowKeys.delete(key);
    this.record.progress.wakeAt = undefined;
    this.log('workflow_ended', { state, exitClass, reason: truncateWithNote(text, PREVIEW_LENGTH.text) });
  }
}
