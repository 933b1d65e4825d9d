import { randomUUID } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Crash, Executor } from '../../models/executors/executor.ts';
import { localExecutor } from '../../models/executors/local.ts';
import { openWorker } from '../../models/executors/worker.ts';
import { getErrorMessage } from '../../lib/refusal.ts';
import { Semaphore, SemaphorePermit } from '../../lib/semaphore.ts';
import type { ExecutorProvider } from '../types.ts';
import type { AgentWork } from './agent.ts';

/** How long a parked agent keeps its worker. Releasing it sooner would not offset the cost of a respawn. */
const IDLE_TIMEOUT_MS = 1000;
/** The timeout for `queue_full`, where a respawn would hold the model permit and delay other agents. */
const QUEUED_IDLE_TIMEOUT_MS = 30_000;

/** An agent's worker process and its permit. Both are acquired on demand and released while it is parked. */
class OnDemandWorker implements Executor {
  #worker: Executor | undefined;
  readonly #permit: SemaphorePermit;
  /** Serialises starting and stopping, so that parallel calls share one worker. */
  readonly #mutex = new Semaphore(() => 1);
  readonly #closed = new AbortController();
  #idleTimer: NodeJS.Timeout | undefined;
  readonly #subscription: { unsubscribe(): void };

  constructor(
    private readonly agent: AgentWork,
    private readonly onCrash: (crash: Crash) => void,
  ) {
    this.#permit = new SemaphorePermit(agent.runtime.getWorkerSemaphore(agent.record.spec.depth));
    this.#subscription = agent.actor.subscribe({ next: () => this.#updateIdleTimer(), error() {} });
  }

  async waitUntilReady(signal: AbortSignal): Promise<void> {
    await this.#acquire(signal);
  }

  callModel: Executor['callModel'] = (request, options) =>
    this.#acquire(options.signal).then(
      (worker) => worker.callModel(request, options),
      (error: unknown) => {
        if (options.signal.aborted || this.#closed.signal.aborted) return { kind: 'aborted', usage: null };
        const failure = { message: getErrorMessage(error), exitClass: 'api_error', retryable: true } as const;
        return { kind: 'failed', failure, usage: null, accepted: false };
      },
    );

  runFileTool: Executor['runFileTool'] = async (request, signal) =>
    (await this.#acquire(signal)).runFileTool(request, signal);

  /** Commands are children of the daemon, so that they and their output outlive the worker. */
  startCommand: Executor['startCommand'] = (spec, owner) => localExecutor.startCommand(spec, owner);

  close(): Promise<void> {
    this.#closed.abort(new Error('The worker was stopped, so the call was not run.'));
    this.#subscription.unsubscribe();
    clearTimeout(this.#idleTimer);
    return this.#release();
  }

  async #acquire(signal: AbortSignal): Promise<Executor> {
    if (this.#worker) return this.#worker;
    await this.#mutex.acquire(0, signal);
    try {
      return (this.#worker ??= await this.#start(AbortSignal.any([signal, this.#closed.signal])));
    } finally {
      this.#mutex.release();
      this.#updateIdleTimer();
    }
  }

  async #start(signal: AbortSignal): Promise<Executor> {
    const { agent } = this;
    const { runtime, record } = agent;
    signal.throwIfAborted();
    const waiting = this.#permit.acquire(agent.root.id, signal);
    if (waiting) await agent.withWaitReason('a free worker slot (limits.max_workers)', waiting);
    try {
      await agent.blockDuringDrain(signal);
      const directory = join(runtime.dataDir, 'stderr');
      const stderrPath = join(directory, `w${record.id}-${record.attempt}.log`);
      const marker = randomUUID();
      this.#recordWorker({ trace: { marker }, stderrPath });
      await runtime.store.committed(signal);
      signal.throwIfAborted();
      mkdirSync(directory, { recursive: true });
      const worker = await openWorker({ marker, stderrPath, onCrash: (crash) => this.#handleCrash(crash) });
      this.#recordWorker({ trace: worker.trace ?? { marker }, stderrPath });
      return worker;
    } catch (error) {
      this.#permit.release();
      throw error;
    }
  }

  async #release(): Promise<void> {
    await this.#mutex.acquire(0, new AbortController().signal);
    const worker = this.#worker;
    this.#worker = undefined;
    try {
      if (!worker) return;
      await worker.close();
      this.#permit.release();
      if (!this.#closed.signal.aborted) this.#recordWorker(undefined);
    } finally {
      this.#mutex.release();
    }
  }

  #handleCrash(crash: Crash): void {
    this.#worker = undefined;
    this.#permit.release();
    void this.close();
    this.onCrash(crash);
  }

  #updateIdleTimer(): void {
    if (this.#worker && this.agent.parkedOn && !this.#closed.signal.aborted) {
      const timeoutMs = this.agent.parkedOn === 'queue_full' ? QUEUED_IDLE_TIMEOUT_MS : IDLE_TIMEOUT_MS;
      this.#idleTimer ??= setTimeout(() => void this.#release(), timeoutMs);
    } else {
      clearTimeout(this.#idleTimer);
      this.#idleTimer = undefined;
    }
  }

  #recordWorker(worker: AgentWork['record']['progress']['worker']): void {
    this.agent.record.progress.worker = worker;
    this.agent.markDirty();
  }
}

/** Opens a dedicated worker process for an agent, when a worker permit is available. */
export const processExecutorProvider: ExecutorProvider = {
  async open(agent, signal, onCrash) {
    const executor = new OnDemandWorker(agent, onCrash);
    // An agent that is restored while paused or with open calls needs no worker yet.
    if (!agent.loop.pauseRequested && !agent.hasOpenCalls()) await executor.waitUntilReady(signal);
    return executor;
  },
};
