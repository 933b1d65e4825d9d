import { setImmediate } from 'node:timers/promises';
import { type Effects, type EffectRequest, serveEffects } from '../../../models/executors/protocol.ts';
import { getErrorMessage } from '../../../lib/refusal.ts';
import { waitWithTimeout } from '../../../lib/async.ts';
import type { NatsBus } from '../bus.ts';
import { ReliableChannel } from '../channel.ts';
import type { NodeCommandSpec, NodeToDaemonMessage, DaemonToNodeMessage } from '../protocol.ts';
import { OfferConsumer } from './offer-consumer.ts';
import type { NodeExecutor } from './node-executor.ts';

/** How often a running command's output is sent to the daemon. */
const OUTPUT_INTERVAL_MS = 500;
/** How long a drain waits for an acknowledgement. The daemon may be down. */
const ACK_TIMEOUT_MS = 2000;

/** The node's end of a session. It runs one daemon's requests under one lease, until `close` aborts them. */
export class HostSession {
  readonly channel: ReliableChannel<NodeToDaemonMessage, DaemonToNodeMessage>;
  readonly #offerConsumer: OfferConsumer;
  readonly #effectServers = new Map<number, { receive(request: EffectRequest): void; abort(): void }>();
  readonly #commands = new Map<number, AbortController>();
  readonly #inFlight = new Set<Promise<unknown>>();
  /** The subset of `#inFlight` without playbook calls and processes that outlive their command. */
  readonly #awaitedByDrain = new Set<Promise<unknown>>();

  /** `previousClosed` resolves when the work of all earlier sessions has terminated. */
  constructor(
    bus: NatsBus,
    subject: string,
    private readonly executor: NodeExecutor,
    private readonly previousClosed: Promise<unknown>,
  ) {
    this.channel = new ReliableChannel(bus.nats, subject, (message) => this.#receive(message));
    this.#offerConsumer = new OfferConsumer(bus, (queue) => this.channel.send({ type: 'claim', queue }));
  }

  /** Tells the daemon to send no new effect, and resolves when it has the results of those in flight. */
  async drain(): Promise<void> {
    this.channel.send({ type: 'stopping' });
    do {
      await Promise.allSettled(this.#awaitedByDrain);
      // A result is sent a few microtasks after its effect has settled.
      await setImmediate();
      await waitWithTimeout(ACK_TIMEOUT_MS, this.channel.waitForFlush());
    } while (this.#awaitedByDrain.size > 0);
  }

  /** Closes the channel first, so that aborted work reports no result. Resolves when all has terminated. */
  async close(): Promise<void> {
    this.channel.close();
    this.#offerConsumer.close();
    for (const work of [...this.#effectServers.values(), ...this.#commands.values()]) work.abort();
    await Promise.allSettled([this.previousClosed, ...this.#inFlight]);
  }

  #receive(message: DaemonToNodeMessage): void {
    switch (message.type) {
      case 'hello':
        return void this.previousClosed.then(() => this.channel.send({ type: 'ready' }));
      case 'pull':
        return this.#offerConsumer.setQueues(message.queues);
      case 'verdict':
        return this.#offerConsumer.resolveClaim(message.queue, message.verdict);
      case 'effect':
        return (this.#effectServers.get(message.seat) ?? this.#openEffectServer(message.seat)).receive(
          message.request,
        );
      case 'leave':
        return void this.#effectServers.delete(message.seat);
      case 'start':
        return void this.#track(this.#runCommand(message.command, message.spec), { delaysDrain: false });
      case 'kill':
        return this.#commands.get(message.command)?.abort();
    }
  }

  #track<Value>(work: Promise<Value>, { delaysDrain }: { delaysDrain: boolean }): Promise<Value> {
    this.#inFlight.add(work);
    if (delaysDrain) this.#awaitedByDrain.add(work);
    return work.finally(() => {
      this.#inFlight.delete(work);
      this.#awaitedByDrain.delete(work);
    });
  }

  #openEffectServer(executorId: number) {
    const effects: Effects = {
      callModel: (request, options) =>
        this.#track(this.executor.callModel(request, options), {
          delaysDrain: request.source.kind !== 'playbook',
        }),
      runFileTool: (...call) => this.#track(this.executor.runFileTool(...call), { delaysDrain: true }),
      runAppTool: (...call) => this.#track(this.executor.runAppTool(...call), { delaysDrain: true }),
    };
    let receive!: (request: EffectRequest) => void;
    const abort = serveEffects(
      {
        send: (reply) => this.channel.send({ type: 'effect', seat: executorId, reply }),
        listen: (listener) => (receive = listener),
      },
      effects,
    );
    this.#effectServers.set(executorId, { receive, abort });
    return { receive };
  }

  async #runCommand(command: number, spec: NodeCommandSpec): Promise<void> {
    const { channel } = this;
    const controller = new AbortController();
    const { signal } = controller;
    let timer: NodeJS.Timeout | undefined;
    this.#commands.set(command, controller);
    try {
      const running = await this.#track(this.executor.startCommand(spec, signal), { delaysDrain: true });
      if (signal.aborted) running.kill();
      else signal.addEventListener('abort', () => running.kill());
      channel.send({ type: 'started', command, id: running.id });

      let output = '';
      const sendOutput = () => {
        if (output !== (output = this.executor.redactor.redact(running.getOutput())))
          channel.send({ type: 'printed', command, output });
      };
      // Each report replaces the previous one, so skip it while the daemon is not acknowledging.
      timer = setInterval(() => channel.hasBacklog || sendOutput(), OUTPUT_INTERVAL_MS);
      const exit = await this.#track(running.exited, { delaysDrain: true });
      sendOutput();
      const fullText = running.takeFullOutput();
      const fullOutput = fullText && this.executor.redactor.redact(fullText);
      channel.send({ type: 'exited', command, exit, fullOutput });
      await running.treeExited;
      sendOutput();
      channel.send({ type: 'gone', command });
    } catch (error) {
      channel.send({ type: 'refused', command, message: getErrorMessage(error) });
    } finally {
      clearInterval(timer);
      this.#commands.delete(command);
    }
  }
}
