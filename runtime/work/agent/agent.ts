import {
  type AgentContext,
  type AgentEvent,
  agentMachine,
  type AgentPort,
  type AgentRules,
  INITIAL_LOOP_STATE,
  type LoopState,
  getLoopChanges,
} from '../../../machines/agent.ts';
import { PREVIEW_LENGTH } from '../../../machines/events.ts';
import {
  type Defect,
  createFailure,
  type ModelFailure,
  type Outcome,
  type Stop,
} from '../../../machines/types.ts';
import type { Crash, Executor } from '../../models/executors/executor.ts';
import { localExecutor } from '../../models/executors/local.ts';
import { callModelOnThread } from '../../models/provider-thread.ts';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import { type TranscriptEntry, isChatMessage } from '../../tree/tables/messages.ts';
import { truncate } from '../../lib/text.ts';
import type { PromptContext } from '../../tree/tables/prompt-contexts.ts';
import { composeSystemPrompt, loadPromptContext } from '../context/system-prompt.ts';
import { RunWorktree } from '../workspace/run-worktree.ts';
import { resolveWorkspace } from '../owner-workspace.ts';
import type { ExecutorProvider, Permissions, ToolHost, WorkContext } from '../types.ts';
import { toToolResult } from '../tool-call.ts';
import { Work } from '../../tree/work.ts';
import { getBackoffMs } from '../../lib/backoff.ts';
import { sleepUntil } from '../../lib/async.ts';
import { ToolCallRunner } from './tool-calls.ts';
import { canCompact, WRAP_UP_PROMPT } from './compaction.ts';
import { logCrash, logExit } from './exit-events.ts';
import { deliverChildResult } from './child-results.ts';
import { ExecutorHandle } from './executor-handle.ts';
import { Inbox } from './inbox.ts';
import { ModelCaller } from './model-caller.ts';
import { describeOutputSchema } from './output-schema.ts';
import { type AgentProfile, resolveProfile } from './profile.ts';
import { type AgentProgress, type AgentRecord, type AgentSpec, getThreadId } from './record.ts';
import { ReplyValidator } from './reply-validator.ts';
import { Transcript, getMaxTokenCount } from './transcript.ts';

declare module '../../tree/work.ts' {
  interface WorkTypes {
    agent: AgentWork;
  }
}

const MODEL_RETRY_BACKOFF = { baseMs: 500, maxMs: 60_000, jitter: 0.25 };
const WOKE = { type: 'WOKE' } as const;
const LOCAL_EXECUTOR = Promise.resolve<Executor>({ ...localExecutor, callModel: callModelOnThread });

/** The nearest permissions at or above `parent`, which limit a new child. A workflow's cover only its own calls. */
export const getInheritedPermissions = (parent: Work | null): Permissions | undefined =>
  parent?.getLineage().find((work): work is ToolHost => 'permissions' in work && !work.is('workflow'))
    ?.permissions;

export function getExecutorProvider({ executors }: WorkContext, mode: string): ExecutorProvider {
  const provider = executors.get(mode);
  if (!provider) throw new Refusal('invalid', `This daemon cannot run agents in mode "${mode}".`);
  return provider;
}

/** One run or turn of an agent. */
export class AgentWork
  extends Work<AgentSpec, AgentProgress, AgentEvent, WorkContext>
  implements AgentPort, ToolHost
{
  readonly transcript = new Transcript(this.runtime.messages, getThreadId(this.record));
  readonly inbox: Inbox = new Inbox(this);
  readonly validator: ReplyValidator = new ReplyValidator(this);
  /** The text of the reply that is being streamed. */
  draft = '';
  /** Set when it starts, unless its system prompt is only the configured one. */
  promptContext: PromptContext | undefined;

  readonly #modelCaller = new ModelCaller(this);
  #profile: AgentProfile | undefined;
  #toolCallRunner: ToolCallRunner | undefined;
  #executorHandle: ExecutorHandle | undefined;
  #worktree: RunWorktree | undefined;

  protected get machine() {
    return agentMachine;
  }

  protected override getInitialContext(): LoopState {
    return { ...INITIAL_LOOP_STATE, ...this.record.progress.loop };
  }

  get loop(): LoopState {
    return this.snapshot.context as AgentContext;
  }

  override syncRecord(): AgentRecord {
    this.record.progress.loop = getLoopChanges(this.loop);
    return super.syncRecord();
  }

  override get hasStarted(): boolean {
    return this.record.progress.prompted ?? false;
  }

  override get hasEffectInFlight(): boolean {
    return this.#modelCaller.isInFlight;
  }

  /** Resolved lazily, because after a restart the config may no longer define this agent. */
  get profile(): AgentProfile {
    const { settings, runtime, record, parent } = this;
    return (this.#profile ??= resolveProfile(
      settings,
      runtime.tools,
      record.spec,
      getInheritedPermissions(parent),
    ));
  }

  get permissions(): Permissions {
    return this.profile;
  }

  get rules(): AgentRules {
    return this.profile.rules;
  }

  /** True if this turn must wait for a live sub-agent. A session uses a follow-up turn instead. */
  get expectsChildResult(): boolean {
    const { session, outputSchema } = this.record.spec;
    const isAwaited = (child: Work) => child.is('agent') && child.isLive && child.record.spec.role === 'run';
    return this.children.size > 0 && (!session || !!outputSchema) && this.children.values().some(isAwaited);
  }

  get systemPrompt(): string {
    const system = this.#basePrompt;
    const { outputSchema } = this.record.spec;
    return outputSchema ? `${system}\n\n${describeOutputSchema(outputSchema)}`.trimStart() : system;
  }

  /** An upper bound on the tokens of the system prompt and the tools. The schema may also be sent natively. */
  get maxSystemTokens(): number {
    const { outputSchema } = this.record.spec;
    const { maxSystemTokens, system } = this.profile;
    return (
      maxSystemTokens +
      (this.promptContext ? getMaxTokenCount(this.#basePrompt) - getMaxTokenCount(system) : 0) +
      (outputSchema ? 2 * getMaxTokenCount(describeOutputSchema(outputSchema)) : 0)
    );
  }

  get #basePrompt(): string {
    return this.promptContext ? composeSystemPrompt(this, this.promptContext) : this.profile.system;
  }

  get workspace(): string {
    return resolveWorkspace(this);
  }

  get resultLimit(): number {
    return 48_000;
  }

  get #toolCalls(): ToolCallRunner {
    return (this.#toolCallRunner ??= new ToolCallRunner(this));
  }

  executor(): Promise<Executor> {
    const { mode } = this.record.spec;
    if (mode === 'task' && !this.runtime.executors.has(mode)) return LOCAL_EXECUTOR;
    this.#executorHandle ??= new ExecutorHandle(
      this.runtime,
      (signal, onCrash) => getExecutorProvider(this.runtime, mode).open(this, signal, onCrash),
      (crash) => this.handleCrash(crash),
    );
    return this.#executorHandle.open();
  }

  createFollowUp(record: AgentRecord): AgentWork {
    return new AgentWork(this.runtime, record, this);
  }

  /** Appends `entry` to the transcript, and returns its preview for an event payload. */
  appendMessage(entry: TranscriptEntry) {
    const messageId = this.transcript.append(this.id, entry);
    if (this.record.spec.session && isChatMessage(entry))
      this.runtime.sessions.recordMessage(this.transcript.thread, entry.text);
    const text = truncate(entry.text, PREVIEW_LENGTH.text);
    return { text, truncated: text !== entry.text, messageId };
  }

  // Starting

  override restore(): this {
    if (this.isLive && this.record.progress.prompted) this.transcript.load();
    return super.restore();
  }

  override start(): void {
    const { spec } = this.record;
    const failToStart = (error: unknown) =>
      this.send({ type: 'END', outcome: createFailure('spawn_failure', getErrorMessage(error)) });
    this.startTimeout(spec.timeoutSeconds);
    if (this.phase !== 'queued') return;
    if (spec.thread !== undefined || spec.mode !== 'task' || spec.worktree) {
      return this.runEffect((signal) =>
        this.#awaitAdmission(signal)
          .then(() => this.#startRun())
          .catch(failToStart),
      );
    }
    try {
      this.#startRun();
    } catch (error) {
      failToStart(error);
    }
  }

  /** Returns a failed run to `queued`, as a new attempt with the same transcript. */
  retryRun(): void {
    this.transcript.load();
    this.#executorHandle = undefined;
    Object.assign(this.record.progress, { loop: undefined, strikes: undefined });
    this.validator.reset();
    this.reopen();
    this.start();
  }

  async #awaitAdmission(signal: AbortSignal): Promise<void> {
    if (this.record.spec.thread !== undefined) {
      await this.runtime.turns.acquire(this, signal);
      await this.runtime.store.committed(signal);
      this.transcript.load();
    }
    const { worktree } = this.record.spec;
    if (worktree) {
      await (this.#worktree ??= new RunWorktree(this, worktree)).prepare(signal);
      // The daemon may have stopped between the answer and its commit.
      if (this.hasStarted) await this.#commitIfAnswered();
    }
    signal.throwIfAborted();
    await this.executor();
    signal.throwIfAborted();
  }

  /** The commit precedes the run's end, so that whoever receives the result finds the changes on the branch. */
  async #commitIfAnswered(): Promise<void> {
    if (this.getReplyText() !== null && !this.awaitsChildren()) await this.#worktree?.commit();
  }

  /** A session keeps its worktree for the next turn, and a follow-up leaves it to the first turn. */
  #closeWorktree(): void {
    const { runtime, record } = this;
    const worktree = this.#worktree;
    if (!worktree || record.spec.session || record.spec.role === 'follow_up') return;
    this.waitForSubtreeEnd()
      .then(() => runtime.trackCleanup(worktree.close()))
      .catch((err: unknown) => runtime.logger.error({ err, work: this.id }, 'a worktree was not closed'));
  }

  #startRun(): void {
    const { spec, progress } = this.record;
    this.#logStart();
    this.promptContext = loadPromptContext(this);
    if (!progress.prompted && spec.role !== 'follow_up') {
      this.log('prompt_sent', this.appendMessage({ role: 'user', text: spec.task }));
    }
    progress.prompted = true;
    // The transcript is authoritative: it also records a reply that arrives after the machine has stopped.
    const { contextPct } = this.transcript;
    if (contextPct !== this.loop.contextPct) this.send({ type: 'RECALLED', contextPct });
    this.send({ type: 'ADMITTED' });
  }

  #logStart(): void {
    const { spec, progress } = this.record;
    const pid = progress.worker?.trace.id?.pid ?? null;
    progress.promptVersion = this.profile.promptVersion;
    const model = (progress.model ??= this.profile.model);
    this.log('agent_started', {
      agent: this.profile.name,
      model,
      mode: spec.mode,
      pid,
      resumed: !!progress.prompted,
    });
  }

  // AgentPort

  /** The last reply's text, before validation against `outputSchema`. Null until the model has finished. */
  getReplyText(): string | null {
    return this.validator.getReplyText();
  }

  getFinalAnswer(): string | null {
    return this.validator.getAnswer();
  }

  findDefect(): Defect | null {
    return this.validator.findDefect();
  }

  awaitsChildren(): boolean {
    return this.inbox.messages.length === 0 && this.getReplyText() !== null && this.expectsChildResult;
  }

  requestCorrection(): void {
    this.validator.requestCorrection();
  }

  hasOpenCalls(): boolean {
    return this.transcript.openCalls.length > 0;
  }

  canCompact(): boolean {
    const [model] = this.profile.models;
    return model !== undefined && canCompact(this.transcript, model);
  }

  canCommit(): boolean {
    return this.runtime.store.writeError === null;
  }

  callModel(purpose: 'step' | 'summary'): void {
    this.runEffect((signal) => {
      const calling = this.#modelCaller.call(purpose, signal);
      return this.#worktree ? calling.finally(() => this.#commitIfAnswered()) : calling;
    });
  }

  runCalls(): void {
    this.#toolCalls.run();
  }

  interrupt(): void {
    this.abortEffects();
    this.#toolCallRunner?.interrupt();
  }

  sleepUntil(time: number): void {
    this.runEffect((signal) =>
      sleepUntil(time, signal).then(
        () => WOKE,
        () => WOKE,
      ),
    );
  }

  awaitTopUp(): void {
    this.runEffect((signal) =>
      this.runtime.ledger.waitForTopUp(signal).then(
        () => WOKE,
        () => WOKE,
      ),
    );
  }

  requestWrapUp(): void {
    const preview = this.appendMessage({ role: 'user', origin: 'runtime', text: WRAP_UP_PROMPT });
    this.log('wrap_up_requested', { ...preview, pct: this.transcript.contextPct });
  }

  getRetryDelayMs(retries: number): number {
    return getBackoffMs(retries, MODEL_RETRY_BACKOFF);
  }

  reportRetry(failure: ModelFailure, delayMs: number): void {
    this.#modelCaller.reportRetry(failure, delayMs);
  }

  handleCrash(crash: Crash): void {
    this.record.progress.crash = crash;
    this.send({
      type: 'CRASHED',
      stop: { target: this.id, cascade: true, exitClass: crash.exitClass, reason: crash.message },
    });
  }

  restart(): void {
    const { exitClass = 'unknown', message = '' } = this.record.progress.crash ?? {};
    logCrash(
      this,
      exitClass,
      message,
      `The run continues as attempt ${this.record.attempt + 1}, on a new executor.`,
    );
    this.record.attempt++;
    this.record.progress.worker = undefined;
    this.#logStart();
  }

  // Ending

  override abort(stop: Stop): void {
    super.abort(stop);
    this.inbox.close(`w${this.id} was stopped before it read the message.`);
    if (!stop.cascade) this.#toolCalls.cancelWaitingCalls();
    const closing = this.#executorHandle?.close();
    if (closing) this.runEffect(() => closing);
    // Effects that a previous daemon started on a node stay live until that node confirms their end.
    const { node } = this.record.progress;
    if (node) this.runEffect(async () => this.runtime.executors.get('remote')?.waitUntilReaped?.(node, this));
  }

  override suspend(): Promise<void> {
    void this.#executorHandle?.close();
    return super.suspend();
  }

  protected override onEnded(outcome: Outcome): void {
    this.inbox.close(`w${this.id} ended (${outcome.exitClass}) before it read the message.`);
    if (this.hasOpenCalls())
      this.#toolCalls.failOpenCalls('This call was not run: the agent was stopped first.');
    this.#modelCaller.finishRetries(false);
    logExit(this, outcome);
    void this.#executorHandle?.close();
    this.runtime.turns.release(this);
    this.#closeWorktree();
    // Frees memory: an ended agent stays in the tree while it has live descendants, possibly for days.
    this.transcript.entries = [];
  }

  protected override onChildChanged(child: Work): void {
    if (child.is('tool_call') && this.isLive) this.#toolCallRunner?.update();
  }

  protected override onChildEnded(child: Work, outcome: Outcome): void {
    if (!child.is('tool_call')) return deliverChildResult(child, this);
    // A completed tool call shows that this run does not cause the daemon's crashes.
    if (outcome.state === 'succeeded' && child.record.progress.started)
      this.record.progress.strikes = undefined;
    this.#toolCalls.completeCall(child.record.spec.callId, toToolResult(child, outcome));
  }
}
