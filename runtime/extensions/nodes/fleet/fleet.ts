import { RequestError } from '@nats-io/transport-node';
import type { AgentWork } from '../../../work/agent/agent.ts';
import { listEarlierTurns } from '../../../work/agent/earlier-turns.ts';
import type { ExecutorProvider } from '../../../work/types.ts';
import { isAgent } from '../../../work/agent/record.ts';
import { KILL_TIMEOUT_MS } from '../../../operations/commands/kill.ts';
import type { Crash } from '../../../models/executors/executor.ts';
import { getErrorMessage, Refusal } from '../../../lib/refusal.ts';
import type { OperationContext } from '../../../operations/context.ts';
import { DAY_MS } from '../../../lib/time.ts';
import type { Work } from '../../../tree/work.ts';
import { waitWithTimeout } from '../../../lib/async.ts';
import { NatsBus } from '../bus.ts';
import { natsSection } from '../config.ts';
import { Placement } from './placement.ts';
import type { RemoteNode } from './remote-node.ts';
import { NodeRegistry } from './node-registry.ts';
import { isBeingKilled, RemoteExecutor, createLeaseCrash } from './remote-executor.ts';
import { NodeSession } from './session.ts';

const TICK_MS = 250;
const DRAINED_NODES_KEY = 'drained_nodes';
/** How long an ended node stays listed, unless a kill is waiting for it. */
const ENDED_NODE_RETENTION_MS = DAY_MS;

/** The node that the run was already placed on, if any. A follow-up turn inherits its parent's node. */
function getPinnedNodeName({ record, parent }: AgentWork): string | undefined {
  const inherits = record.spec.role === 'follow_up' && record.attempt === 1;
  const run = inherits && parent && isAgent(parent.record) ? parent.record : undefined;
  return record.progress.node ?? run?.progress.node;
}

/** The daemon's side of the remote node protocol. */
export class Fleet {
  readonly registry: NodeRegistry;
  readonly placement: Placement;
  readonly #executors = new WeakMap<Work, RemoteExecutor>();
  readonly #drained: Set<string>;
  #timer: NodeJS.Timeout | undefined;
  #syncState: 'done' | 'due' | 'busy' = 'done';

  static async open(runtime: OperationContext, url: string): Promise<Fleet> {
    const { nats } = natsSection.read(runtime.settings.config);
    const bus = await NatsBus.open(url, nats, runtime.configFile, runtime.logger);
    const fleet = new Fleet(runtime, bus);
    await fleet.#start().catch(async (error: unknown) => {
      await fleet.close();
      throw error;
    });
    return fleet;
  }

  private constructor(
    private readonly runtime: OperationContext,
    readonly bus: NatsBus,
  ) {
    this.#drained = new Set(runtime.store.getMeta<string[]>(DRAINED_NODES_KEY));
    this.registry = new NodeRegistry(bus, runtime, {
      createSession: (node, lease) =>
        new NodeSession(bus, lease, {
          onStatus: (type) => node.actor.send({ type }),
          onClaim: (queue) => this.placement.handleClaim(node, queue),
        }),
      onReady: () => this.placement.reconcile(),
      isDrained: (name) => this.#drained.has(name),
    });
    this.placement = new Placement(bus, this.registry.nodes);
  }

  openExecutor: ExecutorProvider['open'] = async (agent, signal, onCrash) => {
    const { spec, progress } = agent.record;
    if (spec.workspace !== undefined)
      throw new Error(`This run works in ${spec.workspace} on the daemon's machine, so it cannot be remote.`);
    const handleCrash = (crash: Crash) => {
      // A run suspended by a shutdown keeps its node, and resumes there after the restart.
      if (this.runtime.isClosing) return;
      progress.node = undefined;
      onCrash(crash);
    };

    const pinnedName = getPinnedNodeName(agent) ?? (await this.#findSessionNode(agent, signal));
    const node = pinnedName
      ? this.registry.getOrCreate(pinnedName)
      : await this.placement.assignNode(agent, signal);
    if (pinnedName)
      await agent.withWaitReason(
        `node ${pinnedName}, where it has been running`,
        node.waitUntilAvailable(signal),
      );
    if (!node.session) {
      if (!pinnedName) node.semaphore.release();
      handleCrash(createLeaseCrash(node));
      return agent.executor();
    }
    const hooks = { onCrash: handleCrash, onSlotsChanged: () => this.placement.updateSubscriptions(node) };
    const executor = new RemoteExecutor(agent, node, node.session, !pinnedName, hooks);
    this.#executors.set(agent, executor);
    this.placement.updateSubscriptions(node);
    progress.node = node.name;
    agent.markDirty();
    return executor;
  };

  /** The node with the files of the session's earlier turns, if it still accepts this run. */
  async #findSessionNode(agent: AgentWork, signal: AbortSignal): Promise<string | undefined> {
    const name = listEarlierTurns(agent).find(({ progress }) => progress.node)?.progress.node;
    const node = name === undefined ? undefined : this.registry.nodes.get(name);
    if (!node || node.isDrained || !node.matchesLabels(agent.record.spec.labels ?? {})) return undefined;
    await agent.withWaitReason(`node ${name}, which ran its last turn`, node.waitUntilAvailable(signal));
    return node.hasEnded ? undefined : name;
  }

  /** Resolves when node `name` has terminated the effects of `work` from a previous daemon, or is lost. */
  async waitUntilReaped(name: string, work: Work): Promise<void> {
    // A kill calls this during its transition, before the item's snapshot reflects the kill.
    await Promise.resolve();
    const node = this.registry.getOrCreate(name);
    return new Promise((evict) => {
      const needsConfirmation = () => isBeingKilled(work);
      const isSafe = node.isReady || node.state === 'stopped';
      if (isSafe || (node.hasEnded && !needsConfirmation())) evict();
      else node.workloads.add({ work, needsConfirmation, evict });
    });
  }

  getNode(name: string): RemoteNode {
    const node = this.registry.nodes.get(name);
    if (!node) throw new Refusal('unknown', `There is no node named "${name}".`);
    return node;
  }

  setDrain(name: string, drain: boolean): void {
    const { store } = this.runtime;
    if (drain) this.#drained.add(name);
    else this.#drained.delete(name);
    store.scheduleFlush({ flush: () => store.putMeta(DRAINED_NODES_KEY, [...this.#drained]) });
    this.placement.reconcile();
  }

  /** Removes an ended node permanently, which completes the kills that wait for its confirmation. */
  async forget(node: RemoteNode): Promise<void> {
    if (!node.hasEnded)
      throw new Refusal(
        'conflict',
        `Node ${node.name} still holds its lease. Stop it, or wait until it is lost.`,
      );
    await this.registry.forget(node).catch((error: unknown) => {
      throw new Refusal('unavailable', `NATS did not delete the node's entry: ${getErrorMessage(error)}.`);
    });
    if (node.isDrained) this.setDrain(node.name, false);
  }

  /** Waits for the nodes to abort the effects of suspended work, then disconnects. Leases stay valid. */
  async close(): Promise<void> {
    clearInterval(this.#timer);
    const workloads = [...this.registry.nodes.values()].flatMap((node) => [...node.workloads]);
    await waitWithTimeout(KILL_TIMEOUT_MS, Promise.all(workloads.map(({ work }) => work.suspend())));
    this.registry.close();
    await this.bus.nats.close();
  }

  async #start(): Promise<void> {
    const { nats, names } = this.bus;
    await this.#synchronize();
    nats.subscribe(names.daemon, { callback: (error, request) => void (error ?? request.respond()) });
    this.bus.onReconnect = () => (this.#syncState = 'due');
    this.runtime.tree.changeListeners.add((work) => this.#executors.get(work)?.handleRunChange());
    this.#timer = setInterval(() => this.#tick(), TICK_MS);
  }

  async #synchronize(): Promise<void> {
    const { nats, names, fleet, displayUrl } = this.bus;
    // A frozen daemon does not reply, but it is still subscribed, so the error is not "no responders".
    const isOnlyDaemon = await nats.request(names.daemon).then(
      () => false,
      (error: unknown) => error instanceof RequestError && error.isNoResponders(),
    );
    if (!isOnlyDaemon) {
      throw new Refusal(
        'conflict',
        `Another daemon already runs the fleet "${fleet}" on ${displayUrl}. Give this one and its nodes their own, with fleet = "NAME" under [nats] in the config.`,
      );
    }
    await this.placement.reset();
    await this.registry.watch();
  }

  #tick(): void {
    if (this.#syncState === 'due' && this.bus.isConnected) void this.#resynchronize();
    this.registry.revokeExpiredLeases();
    this.placement.reconcile();
    for (const node of this.registry.nodes.values()) {
      if (
        node.hasEnded &&
        node.workloads.size === 0 &&
        performance.now() - node.renewedAt > ENDED_NODE_RETENTION_MS
      )
        this.forget(node).catch(() => {});
    }
  }

  async #resynchronize(): Promise<void> {
    this.#syncState = 'busy';
    try {
      await this.#synchronize();
      if (this.#syncState === 'busy') this.#syncState = 'done';
    } catch (err) {
      this.runtime.logger.error({ err }, 'cannot resynchronize the fleet; retrying');
      setTimeout(() => (this.#syncState = 'due'), 1000).unref();
    }
  }
}
