import { hash } from 'node:crypto';
import { AckPolicy, RetentionPolicy, StorageType } from '@nats-io/jetstream';
import { nanos } from '@nats-io/transport-node';
import type { AgentWork } from '../../../work/agent/agent.ts';
import type { Labels } from '../../../config/schema.ts';
import { FairQueue } from '../../../lib/semaphore.ts';
import type { NatsBus } from '../bus.ts';
import type { ClaimVerdict } from '../protocol.ts';
import type { NodeListing } from '../view.ts';
import type { RemoteNode } from './remote-node.ts';

/** The maximum number of outstanding offers per queue, however many runs wait. */
const MAX_OFFERS = 64;
/** An unacknowledged offer is redelivered to another node after this timeout. */
const CLAIM_TIMEOUT_MS = 2000;
const IDLE_QUEUE_TIMEOUT_MS = 60_000;

/** The runs that wait for one set of labels. */
interface PlacementQueue {
  readonly name: string;
  readonly labels: Labels;
  readonly fairQueue: FairQueue;
  readonly waiting: Set<AgentWork>;
  /** Nodes whose claims were granted. Each has a permit reserved for the run that was admitted. */
  readonly claimants: RemoteNode[];
  consumer: 'missing' | 'opening' | 'open';
  offers: number;
  reason: string;
  lastUsedAt: number;
}

/**
 * Places runs through a JetStream work queue, with one consumer per label set. An offer identifies no
 * run: the node that claims it gets the next one in the queue. So a surplus offer is harmless, a killed
 * run need not withdraw its offer, and the stream can be recreated from the tree after a reconnection.
 */
export class Placement {
  readonly #queues = new Map<string, PlacementQueue>();

  constructor(
    private readonly bus: NatsBus,
    private readonly nodes: ReadonlyMap<string, RemoteNode>,
  ) {}

  async reset(): Promise<void> {
    const { js, names } = this.bus;
    const { streams } = await js.jetstreamManager();
    await streams.delete(names.stream).catch(() => {});
    await streams.add({
      name: names.stream,
      subjects: [names.offers('*')],
      retention: RetentionPolicy.Workqueue,
      storage: StorageType.Memory,
    });
    for (const queue of this.#queues.values()) Object.assign(queue, { consumer: 'missing', offers: 0 });
  }

  /** Waits for a node with the run's labels. The caller owns one permit of the node's semaphore. */
  async assignNode(agent: AgentWork, signal: AbortSignal): Promise<RemoteNode> {
    signal.throwIfAborted();
    const queue = this.#getQueue(agent.record.spec.labels ?? {});
    const admission = queue.fairQueue.wait(agent.root.id, signal);
    queue.waiting.add(agent);
    this.#updateWaitReason(queue);
    void this.#publishOffers(queue);
    await agent.withWaitReason(queue.reason, admission).finally(() => queue.waiting.delete(agent));
    void this.#publishOffers(queue);
    return queue.claimants.shift() as RemoteNode;
  }

  handleClaim(node: RemoteNode, name: string): ClaimVerdict {
    const queue = this.#queues.get(name);
    if (!queue) return 'used';
    if (!node.hasCapacity) return 'full';
    queue.offers = Math.max(0, queue.offers - 1);
    if (queue.fairQueue.isEmpty) return 'used';
    node.semaphore.usedCount++;
    queue.claimants.push(node);
    queue.fairQueue.admitNext();
    return 'used';
  }

  /** Tells a node which queues to pull from. */
  updateSubscriptions(node: RemoteNode): void {
    const queues = node.hasCapacity ? [...this.#queues.values()] : [];
    const matchingQueues = queues.filter(
      ({ consumer, labels }) => consumer === 'open' && node.matchesLabels(labels),
    );
    node.session?.setQueues(matchingQueues.map(({ name }) => name));
  }

  /** Applies changes in the fleet, and retries the NATS operations that failed. */
  reconcile(): void {
    for (const queue of this.#queues.values()) {
      if (queue.waiting.size === 0 && Date.now() - queue.lastUsedAt > IDLE_QUEUE_TIMEOUT_MS)
        this.#deleteQueue(queue);
      this.#updateWaitReason(queue);
      void this.#publishOffers(queue);
    }
    for (const node of this.nodes.values()) this.updateSubscriptions(node);
  }

  get waiting(): NodeListing['waiting'] {
    return [...this.#queues.values()]
      .filter(({ waiting }) => waiting.size > 0)
      .map(({ labels, waiting, reason }) => ({ labels, runs: waiting.size, reason }));
  }

  #getQueue(labels: Labels): PlacementQueue {
    const key = hash('sha256', JSON.stringify(Object.entries(labels).sort())).slice(0, 24);
    const queue = this.#queues.getOrInsertComputed(key, () => ({
      name: key,
      labels,
      fairQueue: new FairQueue(),
      waiting: new Set(),
      claimants: [],
      consumer: 'missing',
      offers: 0,
      reason: '',
      lastUsedAt: 0,
    }));
    queue.lastUsedAt = Date.now();
    return queue;
  }

  #hasMatchingNode({ labels }: PlacementQueue): boolean {
    return this.nodes.values().some((node) => node.state === 'ready' && node.matchesLabels(labels));
  }

  #updateWaitReason(queue: PlacementQueue): void {
    const pairs = Object.entries(queue.labels).map(([key, value]) => `${key}=${value}`);
    const node = pairs.length > 0 ? `a node with ${pairs.join(', ')}` : 'a node';
    const capacityReason = this.#hasMatchingNode(queue) ? `a free slot on ${node}` : `${node}: none is ready`;
    const reason = this.bus.isConnected ? capacityReason : 'the connection to NATS';
    if (reason === queue.reason) return;
    queue.reason = reason;
    for (const agent of queue.waiting) agent.setWaitReason(reason);
  }

  async #publishOffers(queue: PlacementQueue): Promise<void> {
    const { js, names, isConnected } = this.bus;
    // Labels can come from a model, so create a consumer only for a set that some node matches.
    if (!isConnected || queue.fairQueue.isEmpty || !this.#hasMatchingNode(queue)) return;
    if (queue.consumer === 'missing') await this.#openConsumer(queue);
    while (queue.consumer === 'open' && queue.offers < Math.min(queue.waiting.size, MAX_OFFERS)) {
      queue.offers++;
      js.publish(names.offers(queue.name)).catch(() => (queue.offers = Math.max(0, queue.offers - 1)));
    }
  }

  async #openConsumer(queue: PlacementQueue): Promise<void> {
    const { js, names } = this.bus;
    queue.consumer = 'opening';
    try {
      const { consumers } = await js.jetstreamManager(false);
      await consumers.add(names.stream, {
        durable_name: queue.name,
        filter_subject: names.offers(queue.name),
        ack_policy: AckPolicy.Explicit,
        ack_wait: nanos(CLAIM_TIMEOUT_MS),
      });
      if (queue.consumer === 'opening') queue.consumer = 'open';
      for (const node of this.nodes.values()) this.updateSubscriptions(node);
    } catch {
      queue.consumer = 'missing';
    }
  }

  #deleteQueue({ name, consumer }: PlacementQueue): void {
    const { js, names } = this.bus;
    this.#queues.delete(name);
    if (consumer !== 'open') return;
    js.jetstreamManager(false)
      .then(({ consumers }) => consumers.delete(names.stream, name))
      .catch(() => {});
  }
}
