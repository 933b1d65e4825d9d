import { setTimeout as sleep } from 'node:timers/promises';
import type { Consumer } from '@nats-io/jetstream';
import type { NatsBus } from '../bus.ts';
import type { ClaimVerdict } from '../protocol.ts';

/** Bounds the wait on a pull request that NATS lost in a restart. */
const PULL_TIMEOUT_MS = 2000;
const RETRY_DELAY_MS = 250;

/** Consumes offers from the queues that match the node, one at a time per queue, and claims them. */
export class OfferConsumer {
  #queues = new Set<string>();
  readonly #activeQueues = new Set<string>();
  readonly #claims = new Map<string, (verdict: ClaimVerdict) => void>();

  constructor(
    private readonly bus: NatsBus,
    private readonly sendClaim: (queue: string) => void,
  ) {}

  setQueues(queues: string[]): void {
    this.#queues = new Set(queues);
    for (const queue of queues) if (!this.#activeQueues.has(queue)) void this.#consume(queue);
  }

  resolveClaim(queue: string, verdict: ClaimVerdict): void {
    this.#claims.get(queue)?.(verdict);
    this.#claims.delete(queue);
  }

  close(): void {
    this.setQueues([]);
    for (const queue of this.#claims.keys()) this.resolveClaim(queue, 'full');
  }

  async #consume(queue: string): Promise<void> {
    const { js, names } = this.bus;
    let consumer: Consumer | undefined;
    this.#activeQueues.add(queue);
    while (this.#queues.has(queue)) {
      try {
        consumer ??= await js.consumers.get(names.stream, queue);
        const offer = await consumer.next({ expires: PULL_TIMEOUT_MS });
        if (offer && (await this.#requestClaim(queue)) === 'used') offer.ack();
        else offer?.nak();
      } catch {
        await sleep(RETRY_DELAY_MS);
      }
    }
    this.#activeQueues.delete(queue);
  }

  async #requestClaim(queue: string): Promise<ClaimVerdict> {
    if (!this.#queues.has(queue)) return 'full';
    this.sendClaim(queue);
    return new Promise((resolve) => this.#claims.set(queue, resolve));
  }
}
