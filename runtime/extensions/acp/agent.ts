import type { StopReason } from '@agentclientprotocol/sdk';
import type { AgentEvent } from '../../../machines/agent.ts';
import type { LifecycleEvent } from '../../../machines/lifecycle.ts';
import { createFailure, type Outcome, type Stop } from '../../../machines/types.ts';
import { AgentWork, getInheritedPermissions } from '../../work/agent/agent.ts';
import type { AgentRecord } from '../../work/agent/record.ts';
import type { OperationContext } from '../../operations/context.ts';
import type { Work } from '../../tree/work.ts';
import { NO_USAGE } from '../../tree/budget/spend.ts';
import type { TranscriptEntry } from '../../tree/tables/messages.ts';
import type { Permissions } from '../../work/types.ts';
import { isAwaitingApproval } from '../../work/tool-call.ts';
import { launchProgram } from './launch.ts';
import type { AcpConnection } from './connection.ts';
import { findExhaustedBudget } from './usage-meter.ts';
import { ACP_TOOLS, requestApproval } from './permission.ts';
import { AcpPrompt, type PromptResult } from './prompt.ts';
import type { AcpProgress, AcpSession } from './record.ts';
import { AcpTranscriptWriter } from './transcript-writer.ts';
import { composePrompt, INTERRUPTION_NOTICES } from './prompt-text.ts';

type AcpAgentEvent = AgentEvent | LifecycleEvent;

const INTERRUPTED = { type: 'INTERRUPTED' } as const;
/** Prompts are composed from the store, so the in-memory transcript is needed only to find the reply. */
const MAX_ENTRIES_IN_MEMORY = 32;

const STOP_REASON_OUTCOMES: Partial<Record<StopReason, Outcome>> = {
  max_tokens: createFailure('output_limit', 'The agent stopped at its limit on tokens.'),
  max_turn_requests: createFailure('step_limit', 'The agent stopped at its own limit on model calls.'),
  refusal: createFailure('api_error', 'The agent refused to continue.'),
  cancelled: createFailure('unknown', 'The agent cancelled its own work.'),
};

/**
 * A run of an external ACP program. It uses the ordinary agent machine, with one whole ACP prompt as
 * the model call. The program's process exists only while there is a prompt to run.
 */
export class AcpAgentWork extends AgentWork {
  /** Aborted to kill the program. Unlike `signal`, it is not aborted by a steer. */
  #killController = new AbortController();
  #connection: AcpConnection | undefined;
  #prompt: AcpPrompt | undefined;
  #lastMessageId = 0;

  constructor(
    override readonly runtime: OperationContext,
    record: AgentRecord,
    parent: Work | null,
  ) {
    super(runtime, record, parent);
  }

  get progress(): AcpProgress {
    return this.record.progress;
  }

  override get permissions(): Permissions {
    return { ...this.profile, tools: ACP_TOOLS };
  }

  /** The only children are permission requests, and a drain does not wait for those. */
  override get hasEffectInFlight(): boolean {
    return this.#prompt !== undefined && this.children.size === 0;
  }

  override appendMessage(entry: TranscriptEntry) {
    const appended = super.appendMessage(entry);
    this.#lastMessageId = appended.messageId;
    this.transcript.entries = this.transcript.entries.slice(-MAX_ENTRIES_IN_MEMORY);
    return appended;
  }

  override send(event: AcpAgentEvent): void {
    super.send(event);
    if (event.type === 'PAUSE') this.#prompt?.cancelIfPaused();
  }

  override retryRun(): void {
    this.#killController = new AbortController();
    super.retryRun();
  }

  /** The program died with the previous daemon, so its permission requests and open calls are closed. */
  override recover(): void {
    for (const request of this.children) request.cancel('Troupe restarted before it was answered.');
    new AcpTranscriptWriter(this).finish();
    super.recover();
  }

  /** The last assistant message of the last prompt, or null if that prompt did not complete. */
  override getReplyText(): string | null {
    if (!this.progress.answered) return null;
    const last = this.transcript.entries.findLast(({ role, text }) => role !== 'tool' && text !== '');
    return last?.role === 'assistant' ? last.text : '';
  }

  override requestCorrection(): void {
    super.requestCorrection();
    this.progress.answered = false;
  }

  override callModel(): void {
    this.runEffect(async (signal) => {
      let next: AcpAgentEvent = INTERRUPTED;
      try {
        next = await this.#runPrompt(signal);
      } catch (error) {
        if (!signal.aborted) throw error;
      } finally {
        const hasPendingMessages =
          next.type !== 'END' && next.type !== 'OVER_BUDGET' && this.inbox.messages.length > 0;
        if (!hasPendingMessages || this.loop.pauseRequested || this.#killController.signal.aborted)
          await this.#disconnect();
      }
      return next;
    });
  }

  async #runPrompt(signal: AbortSignal): Promise<AcpAgentEvent> {
    await this.blockDuringDrain(signal);
    const earlyEvent = this.#checkBudget() ?? (await this.#connect());
    if (earlyEvent) return earlyEvent;
    if (signal.aborted || this.loop.pauseRequested || this.runtime.drain.isDraining) return INTERRUPTED;

    const { progress, runtime } = this;
    const [connection, session] = [this.#connection as AcpConnection, progress.session as AcpSession];
    if (progress.cutOff)
      this.log('prompt_sent', this.appendMessage({ role: 'user', origin: 'runtime', text: progress.cutOff }));
    this.inbox.read(this.inbox.messages.length);
    // After this commit, recovery assumes that the program may have acted on the prompt.
    const call = { model: this.profile.model, usage: NO_USAGE, usd: null };
    Object.assign(progress, { answered: false, cutOff: INTERRUPTION_NOTICES.lost, call });
    this.markDirty();
    try {
      await runtime.store.committed(signal);
      signal.throwIfAborted();
    } catch (error) {
      Object.assign(progress, { cutOff: undefined, call: undefined });
      throw error;
    }

    const lastSentId = this.#lastMessageId;
    this.#prompt = new AcpPrompt(this, connection, session);
    const text = composePrompt(this, session.heard);
    const actorName = `acp/w${this.id}`;
    runtime.serviceActors.set(actorName, this.#prompt.actor);
    const result = await this.#prompt
      .send(text, signal)
      .finally(() => runtime.serviceActors.delete(actorName));
    this.#prompt = progress.call = undefined;
    this.markDirty();
    // Some programs hide a provider's error behind an `end_turn` with no message and no tool call.
    if (
      result.response?.stopReason === 'end_turn' &&
      !result.cancelledFor &&
      this.#lastMessageId === lastSentId
    )
      return {
        type: 'END',
        outcome: createFailure('api_error', 'The agent ended its turn without any output.'),
      };
    return this.#handlePromptResult(result, connection, session);
  }

  async #handlePromptResult(
    { response, error, cancelledFor }: PromptResult,
    connection: AcpConnection,
    session: AcpSession,
  ): Promise<AcpAgentEvent> {
    const { progress } = this;
    const stopReason = response?.stopReason;
    // Some programs answer a cancel with `end_turn`, so `end_turn` alone does not imply completion.
    if (stopReason === 'end_turn' && !cancelledFor) {
      Object.assign(progress, { answered: true, cutOff: undefined });
      session.heard = this.#lastMessageId;
      return { type: 'REPLIED', contextPct: null };
    }
    if (cancelledFor) {
      // A program that is being killed may confirm the cancel, and still lose its session.
      if (connection.isOpen && !this.#killController.signal.aborted) {
        progress.cutOff = cancelledFor === 'steer' ? undefined : INTERRUPTION_NOTICES[cancelledFor];
        session.heard = this.#lastMessageId;
      }
      return this.#checkBudget() ?? INTERRUPTED;
    }
    if (stopReason)
      return {
        type: 'END',
        outcome:
          STOP_REASON_OUTCOMES[stopReason] ?? createFailure('unknown', `The agent stopped: ${stopReason}.`),
      };
    if (connection.isOpen) {
      // Unlike a model call, a prompt is not retried: it may have had side effects.
      const { exitClass, text } = connection.describeError(error, 'api_error');
      return { type: 'END', outcome: createFailure(exitClass, text) };
    }
    const crash = await connection.terminated;
    if (!this.#killController.signal.aborted) this.handleCrash(crash);
    return INTERRUPTED;
  }

  #checkBudget(): AcpAgentEvent | undefined {
    const reason = findExhaustedBudget(this);
    if (reason === undefined) return undefined;
    this.log('budget_exhausted', { reason });
    return { type: 'OVER_BUDGET', reason };
  }

  /** Starts the program unless it is connected. Returns an `END` event if it cannot start. */
  async #connect(): Promise<AcpAgentEvent | undefined> {
    if (this.#connection?.isOpen) return undefined;
    await this.#disconnect();
    const launched = (await this.#requestStartApproval())
      ? await launchProgram(this, this.#killController.signal)
      : createFailure('spawn_failure', "An operator denied the start of this agent's program.");
    if ('exitClass' in launched) return { type: 'END', outcome: launched };
    this.#connection = launched;
    return undefined;
  }

  /** A program executes its workspace settings, which the parent agent may have written. */
  async #requestStartApproval(): Promise<boolean> {
    if (this.progress.mayStart || getInheritedPermissions(this.parent)?.approval !== 'ask') return true;
    const subject = `Start ${this.profile.program?.acp.join(' ')}`;
    const answer = await requestApproval(this, `start_${this.id}`, subject, this.#killController.signal);
    return (this.progress.mayStart = answer.state === 'succeeded');
  }

  async #disconnect(): Promise<void> {
    await this.#connection?.close();
    this.#connection = undefined;
  }

  /** Kills the program, and resolves when its whole process tree has exited. */
  async #kill(): Promise<void> {
    this.#killController.abort();
    await this.#connection?.terminated;
  }

  override abort(stop: Stop): void {
    super.abort(stop);
    this.runEffect(() => this.#kill());
  }

  override async suspend(): Promise<void> {
    await Promise.all([super.suspend(), this.#kill()]);
  }

  protected override onEnded(outcome: Outcome): void {
    new AcpTranscriptWriter(this).finish();
    void this.runtime.trackCleanup(this.#disconnect());
    super.onEnded(outcome);
  }

  protected override onChildChanged(): void {
    const hasPendingApproval = this.children.values().some(isAwaitingApproval);
    if (hasPendingApproval !== (this.parkedOn === 'approval'))
      this.send(hasPendingApproval ? { type: 'PARK', reason: 'approval' } : { type: 'UNPARK' });
  }

  protected override onChildEnded(): void {
    this.onChildChanged();
  }
}
