import type { KvEntry } from '@nats-io/kv';
import type { OperationContext } from '../../../operations/context.ts';
import { type NatsBus, parsePresence } from '../bus.ts';
import { RemoteNode, type RemoteNodeHooks } from './remote-node.ts';

interface NodeRegistryHooks extends Omit<RemoteNodeHooks, 'revokeLease'> {
  onReady(): void;
}

/** The fleet's nodes, kept in sync with the presence bucket. */
export class NodeRegistry {
  readonly nodes = new Map<string, RemoteNode>();
  #watch: { stop(): void } | undefined;

  constructor(
    private readonly bus: NatsBus,
    private readonly context: Pick<OperationContext, 'logger' | 'serviceActors'>,
    private readonly hooks: NodeRegistryHooks,
  ) {}

  /** A node that stored work refers to gets one lease period to appear, even with no presence entry. */
  getOrCreate(name: string): RemoteNode {
    return this.nodes.getOrInsertComputed(name, () => {
      const node = new RemoteNode(name, {
        ...this.hooks,
        revokeLease: () => void this.#revoke(node).catch(() => node.actor.send({ type: 'REVOKE_FAILED' })),
      });
      node.actor.on('ready', () => {
        this.context.logger.info({ node: name }, 'a node is ready');
        this.hooks.onReady();
      });
      this.context.serviceActors.set(`node/${name}`, node.actor);
      node.actor.start();
      return node;
    });
  }

  /** Starts watching the bucket, or restarts the watch after a reconnection. */
  async watch(): Promise<void> {
    this.#watch?.stop();
    await this.bus.ensureBucket();
    const watch = (this.#watch = await this.bus.kv.watch());
    const consumeEntries = async () => {
      for await (const entry of watch) this.#applyEntry(entry);
    };
    consumeEntries().catch((err: unknown) => this.context.logger.error({ err }, 'the presence watch failed'));
  }

  /** Evicts every workload and stops every node's actor. The leases in NATS stay valid. */
  close(): void {
    this.#watch?.stop();
    for (const node of this.nodes.values()) {
      node.actor.send({ type: 'RELEASED' });
      this.#stopActor(node);
    }
  }

  /** Does nothing while NATS is disconnected, since no renewal could be observed then. */
  revokeExpiredLeases(): void {
    if (!this.bus.isConnected) return;
    for (const { actor } of this.nodes.values())
      if (actor.getSnapshot().matches({ leased: { lease: 'expired' } })) actor.send({ type: 'REVOKE' });
  }

  async forget(node: RemoteNode): Promise<void> {
    await this.bus.kv.purge(node.name);
    if (!node.hasEnded) return;
    node.evict(() => true);
    this.#stopActor(node);
    this.nodes.delete(node.name);
  }

  #stopActor({ name, actor }: RemoteNode): void {
    actor.stop();
    this.context.serviceActors.delete(`node/${name}`);
  }

  /** Both sides compare-and-set on the revision, so a renewal and a revocation never both succeed. */
  async #revoke(node: RemoteNode): Promise<void> {
    const entry = await this.bus.kv.get(node.name);
    if (entry) this.#applyEntry(entry);
    if (!node.actor.getSnapshot().matches({ leased: { lease: 'revoking' } })) return;
    const { presence } = node;
    if (presence)
      await this.bus.writePresence(node.name, { ...presence, state: 'revoked' }, entry?.revision ?? 0);
    if (node.presence?.lease === presence?.lease) this.#endLease(node, 'REVOKED');
  }

  #applyEntry(entry: KvEntry): void {
    const presence = parsePresence(entry);
    if (!presence) return;
    const node = this.getOrCreate(entry.key);
    const isNewLease = presence.lease !== node.presence?.lease;
    if (!isNewLease && entry.revision === node.revision) return;
    // A new lease implies that all work under the previous one has terminated.
    if (isNewLease && node.presence) node.actor.send({ type: 'RELEASED' });
    node.presence = presence;
    node.revision = entry.revision;
    if (presence.state !== 'held')
      return this.#endLease(node, presence.state === 'revoked' ? 'REVOKED' : 'RELEASED');
    node.renewedAt = performance.now();
    node.actor.send(isNewLease ? { type: 'ACQUIRED', lease: presence.lease } : { type: 'RENEWED' });
  }

  #endLease(node: RemoteNode, type: 'REVOKED' | 'RELEASED'): void {
    const hadSession = node.session !== undefined;
    node.actor.send({ type });
    if (hadSession) this.context.logger.info({ node: node.name }, `a node is ${node.state}`);
  }
}
