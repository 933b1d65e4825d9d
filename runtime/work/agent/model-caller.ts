import type { AgentEvent } from '../../../machines/agent.ts';
import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import type { ModelFailure } from '../../../machines/types.ts';
import { getTotalTokens } from '../../tree/budget/spend.ts';
import type { DeltaKind, Message, Model, ModelRequest, ModelResult } from '../../models/types.ts';
import { truncate } from '../../lib/text.ts';
import type { ToolHost } from '../types.ts';
import { isUnpricedUnderBudget, planCall, formatUnpricedError, type PlanningAgent } from './call-plan.ts';
import { recordToolCall } from './tool-calls.ts';
import { createSummaryText, countRetainedMessages, createSummaryPrompt } from './compaction.ts';
import { detectPromptTruncation } from './prompt-truncation.ts';
import { CallMeter } from './call-meter.ts';
import type { ReplyValidator } from './reply-validator.ts';

interface CallingAgent extends PlanningAgent, Pick<ToolHost, 'executor'> {
  readonly validator: ReplyValidator;
  readonly systemPrompt: string;
  readonly expectsChildResult: boolean;
  draft: string;
}

type CallPurpose = ModelRequest['purpose'];
type RepliedResult = Extract<ModelResult, { kind: 'replied' }>;

const INTERRUPTED = { type: 'INTERRUPTED' } as const;
/** Bounds the retries of a request that is always rate-limited while other requests succeed. */
const MAX_THROTTLED_RETRIES = 100;

/** Makes an agent's model calls: selects the model, acquires budget and permits, and handles the result. */
export class ModelCaller {
  /** True from the commit of a provider call's intent until its result. Always false for a playbook. */
  isInFlight = false;
  /** The models that have failed since the last reply or backoff. */
  #roundFailures: Map<Model, ModelFailure> | undefined;
  /** The sum of the models' `successCount` at this agent's last rate-limited call. */
  #successCountAtRejection = Infinity;
  #rejectedSummaryCount = 0;

  constructor(private readonly agent: CallingAgent) {}

  /** Makes one call, from budget reservation to settlement. Returns the event for the machine. */
  async call(purpose: CallPurpose, signal: AbortSignal): Promise<AgentEvent> {
    const { agent } = this;
    const { ledger } = agent.runtime;
    const model = this.#selectModel();
    if (isUnpricedUnderBudget(model, agent)) {
      const message = formatUnpricedError(model.ref);
      return this.#handleFailure(model, { message, exitClass: 'model_access_error', retryable: false });
    }
    // The reservation does not cover messages that arrive later, so those wait for the next step.
    const messageCount = purpose === 'step' ? agent.inbox.messages.length : 0;
    const summary =
      purpose === 'summary'
        ? createSummaryPrompt(agent.transcript, model, this.#rejectedSummaryCount)
        : undefined;
    const plan = planCall(agent, model, summary);

    let meter: CallMeter | undefined;
    let result: ModelResult | undefined;
    try {
      // A run must not hold a permit or a reservation while it waits for its node or worker.
      if (agent.record.spec.mode !== 'task') await (await agent.executor()).waitUntilReady?.(signal);
      let reservation = ledger.reserve(agent, plan.usd, signal);
      if (reservation instanceof Promise) reservation = await agent.parkWhile('budget', reservation);
      if (reservation.kind === 'exhausted') {
        agent.log('budget_exhausted', { reason: reservation.reason });
        return { type: 'OVER_BUDGET', reason: reservation.reason };
      }
      meter = new CallMeter(agent, model, plan.prompt, plan.getOutputLimit(reservation.usd), reservation.usd);
      if (model.isPlaybook) {
        const waiting = agent.runtime.timeSlicer.acquire(agent.root.id, signal);
        if (waiting) await waiting;
        result = await this.#send(meter, summary, messageCount, signal);
      } else result = await this.#sendWithinLimits(meter, summary, messageCount, signal);
    } catch (error) {
      if (signal.aborted) return INTERRUPTED;
      throw error;
    } finally {
      agent.record.progress.call = undefined;
      agent.draft = '';
      this.isInFlight = false;
      ledger.release(agent, meter?.reservedUsd ?? 0);
    }

    if (result && summary) return this.#handleSummary(model, result);
    if (!result || result.kind === 'aborted') return INTERRUPTED;
    return result.kind === 'failed'
      ? this.#handleFailure(model, result.failure)
      : this.#handleReply(meter, result);
  }

  reportRetry({ message }: ModelFailure, delayMs: number): void {
    const { progress } = this.agent.record;
    const retry = (progress.retrying = (progress.retrying ?? 0) + 1);
    this.agent.log('retry_started', {
      retry,
      delayMs,
      error: truncate(message, PREVIEW_LENGTH.text),
      model: this.#selectModel().ref,
    });
  }

  finishRetries(success: boolean): void {
    const { progress } = this.agent.record;
    if (!progress.retrying) return;
    this.agent.log('retry_finished', { retries: progress.retrying, success, model: progress.model ?? '' });
    progress.retrying = undefined;
  }

  #selectModel(): Model {
    const { profile, runtime } = this.agent;
    const [first] = profile.models;
    if (!first) {
      const { name } = profile;
      throw new Error(
        `Agent "${name}" has no model: agents.${name}.acp was set after this run started. Start a new run.`,
      );
    }
    if (profile.models.length === 1) return first;
    const untried = profile.models.filter((model) => !this.#roundFailures?.has(model));
    const isAvailable = (model: Model) =>
      !runtime.modelHealth.isDown(model.ref) && !runtime.getRateLimiter(model).isPaused;
    return untried.find(isAvailable) ?? untried[0] ?? first;
  }

  /** Acquires a permit from the model's rate limiter, then from the provider's semaphore, for one call. */
  async #sendWithinLimits(
    meter: CallMeter,
    summary: Message[] | undefined,
    messageCount: number,
    signal: AbortSignal,
  ): Promise<ModelResult | undefined> {
    const { agent } = this;
    const { model, prompt } = meter;
    const limiter = agent.runtime.getRateLimiter(model);
    const semaphore = agent.runtime.getModelSemaphore(model.provider);
    // An agent with a fallback selects a model again when this model's rate limiter pauses.
    const waitSignal =
      agent.profile.models.length > 1 ? AbortSignal.any([signal, limiter.nextPause]) : signal;
    const acquired = limiter.acquire(agent.root.id, prompt.estimate, waitSignal);
    const permit =
      acquired instanceof Promise
        ? await this.#parkInQueue(
            `its turn within the rate and concurrency limits of ${model.ref}`,
            acquired,
          ).catch(() => undefined)
        : acquired;
    if (!permit) return undefined;
    let result: ModelResult | undefined;
    try {
      const waiting = semaphore.acquire(agent.root.id, signal);
      if (waiting)
        await this.#parkInQueue(`one of the limits.model_calls slots of ${model.provider}`, waiting);
      try {
        return (result = await this.#send(meter, summary, messageCount, signal));
      } finally {
        semaphore.release();
      }
    } finally {
      limiter.release(permit, result, meter.chargedTokens);
    }
  }

  #parkInQueue<Value>(resource: string, waiting: Promise<Value>): Promise<Value> {
    return this.agent.parkWhile('queue_full', this.agent.withWaitReason(resource, waiting));
  }

  /** Makes the call and charges it. Returns undefined if a steer or a pause came first. */
  async #send(
    meter: CallMeter,
    summary: Message[] | undefined,
    messageCount: number,
    signal: AbortSignal,
  ): Promise<ModelResult | undefined> {
    const { agent } = this;
    const { profile, record, runtime, transcript } = agent;
    const { model } = meter;
    if (signal.aborted || agent.loop.pauseRequested) return undefined;
    agent.inbox.read(messageCount);
    const executor = await agent.executor();
    // The executor may have been released during a wait for the budget or a permit.
    if (executor.waitUntilReady) await executor.waitUntilReady(signal);
    if (runtime.drain.isDraining) await agent.blockDuringDrain(signal);
    this.isInFlight = !model.isPlaybook;
    record.progress.model = model.ref;
    // A billable call is committed before it is sent, so that it is charged even after a crash.
    if (meter.isBillable) {
      record.progress.call = meter.chargeAfterCrash;
      agent.markDirty();
    }
    // `createSummaryText` reads messages from the store, so they must be committed.
    if (meter.isBillable || summary) await runtime.store.committed(signal);
    signal.throwIfAborted();
    if (summary)
      agent.log('compaction_started', {
        messages: transcript.entries.length - countRetainedMessages(transcript, model),
        pct: agent.loop.contextPct,
      });

    const request: ModelRequest = {
      source: model.source,
      system: summary ? '' : agent.systemPrompt,
      messages: summary ?? transcript.entries,
      tools: summary ? [] : profile.toolDeclarations,
      purpose: summary ? 'summary' : 'step',
      maxOutputTokens: meter.outputLimit,
      generation: profile.generation,
      // A provider that enforces the schema could not continue a truncated value.
      outputSchema: summary || agent.validator.hasPartialAnswer ? undefined : record.spec.outputSchema,
      idleMs: agent.settings.config.limits.model_idle_seconds * 1000,
    };
    const onDelta = (kind: DeltaKind, delta: string) => {
      meter.recordDelta(kind, delta);
      if (kind === 'text') agent.draft += delta;
      agent.recordActivity();
    };
    meter.start();
    const result = await executor.callModel(request, { signal, onDelta });
    if (!model.isPlaybook) runtime.modelHealth.record(model.ref, result, meter.elapsedMs);
    meter.settle(result);
    return result;
  }

  #handleReply(meter: CallMeter, { message, ...reply }: RepliedResult): AgentEvent {
    const { model, confirmedUsage: usage, outputLimit } = meter;
    const { agent } = this;
    const { transcript } = agent;
    const count = usage && {
      model: model.ref,
      promptTokens: getTotalTokens(usage) - usage.outputTokens,
      outputTokens: usage.outputTokens,
      systemWeight: agent.maxSystemTokens,
    };
    const truncation = count && detectPromptTruncation(transcript, model, count);
    if (truncation) return this.#handleFailure(model, truncation);
    this.#resetFailures();

    const window = model.contextWindow;
    const tokens = usage && getTotalTokens(usage);
    const contextPct = tokens !== null && window ? Math.round((tokens / window) * 1000) / 10 : null;
    const calls = transcript.deduplicateCallIds(message.calls, `${agent.id}_${agent.runtime.events.lastSeq}`);
    // Some models send an empty reply to wait for their sub-agents.
    const ending = reply.ending === 'empty' && agent.expectsChildResult ? 'complete' : reply.ending;
    agent.validator.recordReply(message, ending);
    const preview = agent.appendMessage({
      ...message,
      calls,
      contextPct,
      count: (meter.isBillable && count) || undefined,
      ...(ending !== 'complete' && { ending, outputLimit }),
    });

    agent.log('assistant_message', {
      model: model.ref,
      ...preview,
      ...(message.reasoning && { hasReasoning: true }),
    });
    if (tokens !== null) agent.log('context_usage', { tokens, window, pct: contextPct });
    for (const call of calls) recordToolCall(agent, call);
    return { type: 'REPLIED', contextPct };
  }

  #handleSummary(model: Model, result: ModelResult): AgentEvent {
    const { agent } = this;
    const { runtime, transcript } = agent;
    if (result.kind !== 'replied' || result.ending !== 'complete' || result.message.text.trim() === '') {
      agent.log('compaction_finished', { success: false, summary: '', messageId: null });
      if (result.kind === 'aborted') return INTERRUPTED;
      if (result.kind === 'failed') return this.#handleFailure(model, result.failure);
      this.#rejectedSummaryCount++;
      const message = `The summary was rejected: it is ${result.ending === 'empty' ? 'empty' : 'incomplete'}.`;
      return this.#handleFailure(model, { message, exitClass: 'api_error', retryable: true });
    }
    this.#resetFailures();
    const preview = agent.appendMessage({
      role: 'user',
      origin: 'summary',
      text:
        createSummaryText(result.message.text, runtime.messages, transcript, model) +
        agent.validator.describePartialAnswer(),
      keeps: countRetainedMessages(transcript, model),
    });
    agent.log('compaction_finished', { success: true, summary: preview.text, messageId: preview.messageId });
    return { type: 'COMPACTED' };
  }

  #resetFailures(): void {
    this.#roundFailures = undefined;
    this.#successCountAtRejection = Infinity;
    this.#rejectedSummaryCount = 0;
    this.finishRetries(true);
  }

  #handleFailure(model: Model, failure: ModelFailure): AgentEvent {
    const round = (this.#roundFailures ??= new Map<Model, ModelFailure>()).set(model, failure);
    if (this.agent.profile.models.some((other) => !round.has(other))) {
      return { type: 'MODEL_FAILED', failure, hasFallback: true, isThrottled: false };
    }
    // Every model has failed. The round is retryable if any of its failures is.
    this.#roundFailures = undefined;
    const reportedFailure = round.values().find(({ retryable }) => retryable) ?? failure;
    return {
      type: 'MODEL_FAILED',
      failure: reportedFailure,
      hasFallback: false,
      isThrottled: this.#isThrottled(reportedFailure),
    };
  }

  /** True if the call was rate-limited, and other calls have succeeded since this run's last rejection. */
  #isThrottled({ rateLimited }: ModelFailure): boolean {
    if (!rateLimited) return false;
    const { profile, runtime, record } = this.agent;
    const earlierCount = this.#successCountAtRejection;
    const counts = profile.models.map((model) => runtime.getRateLimiter(model).successCount);
    this.#successCountAtRejection = counts.reduce((sum, count) => sum + count);
    return (
      this.#successCountAtRejection > earlierCount && (record.progress.retrying ?? 0) < MAX_THROTTLED_RETRIES
    );
  }
}
