import { createActor } from 'xstate';
import { remoteNodeMachine, type RemoteNodePort } from '../../../../machines/remote-node.ts';
import type { Labels } from '../../../config/schema.ts';
import { KILL_GRACE_MS } from '../../../os/processes/monitor.ts';
import { Semaphore } from '../../../lib/semaphore.ts';
import type { Work } from '../../../tree/work.ts';
import { waitForNotification } from '../../../lib/async.ts';
import { getRenewalIntervalMs, type Presence } from '../protocol.ts';
import type { NodeState } from '../view.ts';
import type { NodeSession } from './session.ts';

/** Used for a node that has no presence entry. */
const DEFAULT_LEASE_MS = 30_000;

/** A run or a command that is, or may still be, running on a node. */
export interface NodeWorkload {
  readonly work: Work;
  /** True if it is being killed, so that it may end only when the node confirms its termination. */
  needsConfirmation(): boolean;
  /** Ends it in the daemon, without waiting for a reply from the node. */
  evict(): void;
}

export interface RemoteNodeHooks {
  createSession(node: RemoteNode, lease: string): NodeSession;
  revokeLease(node: RemoteNode): void;
  isDrained(name: string): boolean;
}

/** The daemon's record of one node, and the port of its machine. */
export class RemoteNode implements RemoteNodePort {
  presence: Presence | undefined;
  revision = 0;
  session: NodeSession | undefined;
  /** On the daemon's monotonic clock, so that clocks need not be synchronized across machines. */
  renewedAt = performance.now();
  readonly semaphore = new Semaphore(() => this.presence?.slots ?? 0);
  readonly workloads = new Set<NodeWorkload>();
  readonly actor;
  readonly #waiters = new Set<() => void>();

  constructor(
    readonly name: string,
    private readonly hooks: RemoteNodeHooks,
  ) {
    this.actor = createActor(remoteNodeMachine, { input: { port: this } });
    // Its only workloads so far are those of a previous daemon, which it has now terminated.
    this.actor.on('ready', () => this.evict(() => true));
    this.actor.on('ended', ({ isConfirmed }) =>
      this.evict((workload) => isConfirmed || !workload.needsConfirmation()),
    );
  }

  get state(): NodeState {
    const snapshot = this.actor.getSnapshot();
    if (typeof snapshot.value === 'string') return snapshot.value;
    if (!this.isReady || !snapshot.hasTag('renewing')) return 'unreachable';
    if (!this.isDrained && !this.isStopping) return 'ready';
    return this.workloads.size > 0 ? 'draining' : 'drained';
  }

  /** True if it has terminated all work from before its current session. */
  get isReady(): boolean {
    return this.actor.getSnapshot().hasTag('ready');
  }

  /** True while it finishes its effects in flight before it exits. */
  get isStopping(): boolean {
    return this.actor.getSnapshot().hasTag('stopping');
  }

  get isDrained(): boolean {
    return this.hooks.isDrained(this.name);
  }

  get hasEnded(): boolean {
    return !this.actor.getSnapshot().matches('leased');
  }

  get hasCapacity(): boolean {
    return this.state === 'ready' && this.semaphore.usedCount < (this.presence?.slots ?? 0);
  }

  get #leaseMs(): number {
    return this.presence?.leaseMs ?? DEFAULT_LEASE_MS;
  }

  matchesLabels(labels: Labels): boolean {
    return Object.entries(labels).every(([key, value]) => this.presence?.labels[key] === value);
  }

  get renewalTimeoutMs(): number {
    return 3 * getRenewalIntervalMs(this.#leaseMs);
  }

  get leaseTimeoutMs(): number {
    return this.#leaseMs + KILL_GRACE_MS;
  }

  openSession(lease: string): void {
    this.session = this.hooks.createSession(this, lease);
  }

  closeSession(): void {
    this.session?.close();
    this.session = undefined;
  }

  revokeLease(): void {
    this.hooks.revokeLease(this);
  }

  /** Evicts children first, so that each run fails with its own crash, not its parent's cancellation. */
  evict(predicate: (workload: NodeWorkload) => boolean): void {
    for (const workload of [...this.workloads].filter(predicate).sort((a, b) => b.work.id - a.work.id)) {
      this.workloads.delete(workload);
      // A pending kill must not report this eviction as confirmed by the node.
      if (this.state === 'lost' && workload.work.isStopRequested) workload.work.isCancelUnconfirmed = true;
      workload.evict();
    }
    for (const wake of this.#waiters) wake();
  }

  /** Resolves once the node has a ready session that is not stopping, or its lease has ended. */
  async waitUntilAvailable(signal: AbortSignal): Promise<void> {
    while (!this.hasEnded && (!this.isReady || this.isStopping))
      await waitForNotification(this.#waiters, signal);
  }
}
