import { randomUUID } from 'node:crypto';
import type { Subscription } from '@nats-io/transport-node';
import {
  createEffectClient,
  type RemoteEffects,
  type EffectReply,
} from '../../../models/executors/protocol.ts';
import type { NatsBus } from '../bus.ts';
import { ReliableChannel } from '../channel.ts';
import type { NodeCommandSpec, NodeToDaemonMessage, DaemonToNodeMessage, ClaimVerdict } from '../protocol.ts';
import { RemoteCommand } from './remote-command.ts';

interface NodeSessionHooks {
  onStatus(type: 'READY' | 'STOPPING'): void;
  onClaim(queue: string): ClaimVerdict;
}

/** The daemon's end of a session with a node. It ends no later than the node's lease. */
export class NodeSession {
  readonly #channel: ReliableChannel<DaemonToNodeMessage, NodeToDaemonMessage>;
  readonly #subscription: Subscription;
  readonly #listeners = new Map<number, (reply: EffectReply) => void>();
  readonly #commands = new Map<number, RemoteCommand>();
  #lastId = 0;
  #queueKey = '';

  constructor(
    { nats, names }: NatsBus,
    lease: string,
    private readonly hooks: NodeSessionHooks,
  ) {
    const id = randomUUID();
    this.#channel = new ReliableChannel(nats, names.toNode(lease, id), (message) => this.#receive(message));
    this.#subscription = nats.subscribe(names.toDaemon(lease, id), {
      callback: (error, chunk) => void (error ?? this.#channel.receiveChunk(chunk)),
    });
    this.#channel.send({ type: 'hello' });
  }

  setQueues(queues: string[]): void {
    if (queues.join() === this.#queueKey) return;
    this.#queueKey = queues.join();
    this.#channel.send({ type: 'pull', queues });
  }

  /** Creates a client for one run's model calls and file tools. */
  openEffects(): RemoteEffects & { leave(): void } {
    const executorId = ++this.#lastId;
    const effects = createEffectClient({
      send: (request) => this.#channel.send({ type: 'effect', seat: executorId, request }),
      listen: (receive) => this.#listeners.set(executorId, receive),
    });
    const leave = () => {
      if (this.#listeners.delete(executorId)) this.#channel.send({ type: 'leave', seat: executorId });
    };
    return { ...effects, leave };
  }

  startCommand(spec: NodeCommandSpec): RemoteCommand {
    const commandId = ++this.#lastId;
    const command = new RemoteCommand(() => this.#channel.send({ type: 'kill', command: commandId }));
    this.#commands.set(commandId, command);
    void command.treeExited.then(() => this.#commands.delete(commandId));
    this.#channel.send({ type: 'start', command: commandId, spec });
    return command;
  }

  /** Later messages from the node in this session are ignored. */
  close(): void {
    this.#channel.close();
    this.#subscription.unsubscribe();
  }

  #receive(message: NodeToDaemonMessage): void {
    switch (message.type) {
      case 'ready':
        return this.hooks.onStatus('READY');
      case 'stopping':
        return this.hooks.onStatus('STOPPING');
      case 'claim': {
        const { queue } = message;
        return this.#channel.send({ type: 'verdict', queue, verdict: this.hooks.onClaim(queue) });
      }
      case 'effect':
        return this.#listeners.get(message.seat)?.(message.reply);
      default:
        return this.#commands.get(message.command)?.handleEvent(message);
    }
  }
}
