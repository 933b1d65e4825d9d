import type { AgentWork } from '../../../work/agent/agent.ts';
import type { AppToolRequest, CommandOwner, Crash, Executor } from '../../../models/executors/executor.ts';
import type { CommandSpec } from '../../../os/processes/types.ts';
import { Semaphore, SemaphorePermit } from '../../../lib/semaphore.ts';
import type { Work } from '../../../tree/work.ts';
import { getNodeLocation } from './location.ts';
import type { RemoteNode, NodeWorkload } from './remote-node.ts';
import type { NodeSession } from './session.ts';

export const isBeingKilled = (work: Work): boolean => work.syncRecord().stop?.exitClass === 'user_killed';

export const createLeaseCrash = ({ name }: RemoteNode): Crash => ({
  exitClass: 'session_vanished',
  message: `The lease of node ${name} ended, so the outcome of what was in flight there is unknown.`,
  exitCode: null,
  signal: null,
  stderrPath: null,
  stderrTail: null,
});

/** Runs one agent's effects on a node. It holds a permit of the node's semaphore while the run is active. */
export class RemoteExecutor implements Executor, NodeWorkload {
  readonly #effects: ReturnType<NodeSession['openEffects']>;
  /** Serializes parallel calls, or the second would wait for the permit that the first has acquired. */
  readonly #acquireMutex = new Semaphore(() => 1);
  readonly #permit: SemaphorePermit;
  #isEvicted = false;
  #closed: Promise<void> | undefined;

  constructor(
    readonly work: AgentWork,
    private readonly node: RemoteNode,
    private readonly session: NodeSession,
    holdsPermit: boolean,
    private readonly hooks: { onCrash(crash: Crash): void; onSlotsChanged(): void },
  ) {
    this.#permit = new SemaphorePermit(node.semaphore, holdsPermit);
    this.#effects = session.openEffects();
    node.workloads.add(this);
  }

  get nodeName(): string {
    return this.node.name;
  }

  get #needsPermit(): boolean {
    return !this.#permit.isHeld && !this.#isEvicted && !this.#closed;
  }

  /** Acquires a permit unless it holds one. If the node is shutting down, waits for the eviction. */
  async waitUntilReady(signal: AbortSignal): Promise<void> {
    if (this.node.isStopping && !this.#isEvicted)
      await this.work.withWaitReason(
        `node ${this.node.name} to shut down`,
        this.node.waitUntilAvailable(signal),
      );
    if (!this.#needsPermit) return;
    await this.#acquireMutex.acquire(0, signal);
    try {
      if (this.#needsPermit) await this.#acquirePermit(signal);
    } finally {
      this.#acquireMutex.release();
    }
  }

  /**
   * A parked run releases its permit, or a parent in a join would keep its children off the node.
   * A run in the provider's queue keeps it, since the next run would only wait in the same queue.
   */
  handleRunChange(): void {
    const { parkedOn } = this.work;
    if (parkedOn && (parkedOn !== 'queue_full' || this.work.hasOpenCalls())) this.#releasePermit();
  }

  callModel: Executor['callModel'] = async (request, options) => {
    // `callModel` reports an abort in its result.
    await this.waitUntilReady(options.signal).catch(() => {});
    return this.#effects.callModel(request, options);
  };

  runFileTool: Executor['runFileTool'] = async (request, signal) => {
    await this.waitUntilReady(signal);
    return this.#effects.runFileTool({ ...request, ...getNodeLocation(this.work) }, signal);
  };

  async runAppTool(request: AppToolRequest, signal: AbortSignal): Promise<string | null> {
    await this.waitUntilReady(signal);
    return this.#effects.runAppTool({ ...request, ...getNodeLocation(this.work) }, signal);
  }

  async startCommand(spec: CommandSpec, { id, signal }: CommandOwner) {
    const { node, work: agent } = this;
    const owner = agent.runtime.tree.get(id) as Work;
    await this.waitUntilReady(signal);
    signal.throwIfAborted();
    if (node.session !== this.session)
      throw new Error(`Node ${node.name} was lost. The command was not run.`);

    const command = this.session.startCommand({ ...spec, ...getNodeLocation(agent) });
    const workload: NodeWorkload = {
      work: owner,
      // A steer also kills the command, but its run must not wait for a node that may never return.
      needsConfirmation: () => isBeingKilled(owner) && (agent.isStopRequested || !agent.inbox.hasInterrupt),
      evict: () => command.markLost(`${createLeaseCrash(node).message} The command was not run again.`),
    };
    node.workloads.add(workload);
    void command.treeExited.then(() => node.workloads.delete(workload));
    signal.addEventListener('abort', command.kill);
    return command.started.finally(() => signal.removeEventListener('abort', command.kill));
  }

  needsConfirmation(): boolean {
    return isBeingKilled(this.work);
  }

  evict(): void {
    const crash = createLeaseCrash(this.node);
    this.#isEvicted = true;
    this.#releasePermit();
    if (!this.#closed) this.hooks.onCrash(crash);
    this.#effects.disconnect(crash.message);
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#effects.abortAll().then(() => {
      this.#effects.leave();
      this.node.workloads.delete(this);
      this.#releasePermit();
    }));
  }

  async #acquirePermit(signal: AbortSignal): Promise<void> {
    const acquisition = this.node.semaphore.acquire(this.work.root.id, signal);
    if (acquisition) await this.work.withWaitReason(`a free slot on node ${this.node.name}`, acquisition);
    // The run may have ended during the wait.
    if (this.#needsPermit) this.#permit.isHeld = true;
    else this.node.semaphore.release();
    this.hooks.onSlotsChanged();
  }

  #releasePermit(): void {
    if (this.#permit.release()) this.hooks.onSlotsChanged();
  }
}
