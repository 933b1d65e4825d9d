import { PREVIEW_LENGTH } from '../../machines/events.ts';
import { jobMachine, type JobPort } from '../../machines/job.ts';
import { createFailure, type Outcome, createSuccess } from '../../machines/types.ts';
import type { Executor } from '../models/executors/executor.ts';
import { localExecutor } from '../models/executors/local.ts';
import { getErrorMessage } from '../lib/refusal.ts';
import { truncateWithNote } from '../lib/text.ts';
import type { Permissions, ToolHost, WorkContext, WorkWithContext } from './types.ts';
import type { WorkRecord } from '../tree/record.ts';
import { logToolCall, logToolResult, ToolCallWork } from './tool-call.ts';
import { Work } from '../tree/work.ts';

export interface JobSpec {
  tool: string;
  args: unknown;
  timeoutSeconds?: number | undefined;
}

interface JobProgress {
  /** True if the tool returned an error result. */
  isError?: boolean;
}

export type JobRecord = WorkRecord<JobSpec, JobProgress>;

declare module '../tree/work.ts' {
  interface WorkTypes {
    job: JobWork;
  }
}

/** The permissions of a call with no agent in between. An operator's needs no approval. */
export const getDirectPermissions = ({ runtime, root }: WorkWithContext): Permissions => ({
  tools: runtime.tools,
  approval: root.record.caller ? 'ask' : 'auto',
  sandbox: false,
});

/** A job that consists of one direct tool call. */
export class JobWork extends Work<JobSpec, JobProgress, never, WorkContext> implements JobPort, ToolHost {
  readonly resultLimit = 4_000_000;
  readonly permissions: Permissions = getDirectPermissions(this);

  protected get machine() {
    return jobMachine;
  }

  get workspace(): string {
    return this.settings.workspace;
  }

  executor(): Promise<Executor> {
    return Promise.resolve(localExecutor);
  }

  startCall(): void {
    this.startTimeout(this.record.spec.timeoutSeconds);
    const restored = this.children.values().find((child) => child.is('tool_call'));
    if (restored) return restored.start();
    const { tool, args } = this.record.spec;
    const callId = `call_w${this.id}`;
    try {
      logToolCall(this, callId, tool, JSON.stringify(args));
      ToolCallWork.create(this, { callId, tool, args }).start();
    } catch (error) {
      this.send({ type: 'END', outcome: createFailure('unknown', getErrorMessage(error)) });
    }
  }

  protected override onChildEnded(child: Work, outcome: Outcome): void {
    if (!child.is('tool_call')) return;
    const { text, isError } = logToolResult(child, outcome);
    if (!this.isLive || this.isStopRequested) return;
    if (outcome.state === 'cancelled') return this.cancel(outcome.text, { cascade: false });
    this.record.progress.isError = isError;
    // The caller of a direct tool call receives a tool's error as a result. A scheduled command has no caller.
    this.send({
      type: 'END',
      outcome: isError && this.#isScheduled ? createFailure('command_failed', text) : createSuccess(text),
    });
  }

  protected override onEnded({ state, exitClass, text }: Outcome): void {
    if (!this.#isScheduled) return;
    const hour = this.runtime.hourlyTotals.getCurrentTotals();
    hour.runs++;
    if (state !== 'failed') return;
    hour.failures++;
    this.log('job_failed', { exitClass, reason: truncateWithNote(text, PREVIEW_LENGTH.text) });
  }

  get #isScheduled(): boolean {
    return this.record.job === 'schedule';
  }
}
