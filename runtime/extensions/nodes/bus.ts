import { jetstream, type JetStreamClient } from '@nats-io/jetstream';
import { type KV, type KvEntry, Kvm } from '@nats-io/kv';
import { connect, type NatsConnection } from '@nats-io/transport-node';
import type { Logger } from '../../lib/logger.ts';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import { type NatsAddress, parseAddress } from './address.ts';
import type { NatsConfig } from './config.ts';
import { type NatsNames, createNatsNames, Presence } from './protocol.ts';

const CONNECTION_OPTIONS = {
  timeout: 10_000,
  maxReconnectAttempts: -1,
  ignoreAuthErrorAbort: true,
  reconnectTimeWait: 250,
  pingInterval: 5000,
  // Otherwise every request captures a stack.
  noAsyncTraces: true,
  noEcho: true,
};

/** Returns undefined if `entry` is deleted or is not a valid `Presence`. */
export function parsePresence(entry: KvEntry | null): Presence | undefined {
  try {
    return Presence.parse(entry?.json());
  } catch {
    return undefined;
  }
}

function findServerProblem({ nats, address, isUnauthenticated }: NatsBus): string | undefined {
  if (!nats.info?.jetstream) return 'has no JetStream. Start nats-server with -js';
  if (address.isLocal || !isUnauthenticated) return undefined;
  return 'accepts unauthenticated clients, who could run commands on your nodes. Have it require credentials';
}

/** A NATS connection that reconnects automatically, with the subjects and bucket of one fleet. */
export class NatsBus {
  isConnected = true;
  readonly names: NatsNames;
  readonly js: JetStreamClient;
  /** The presence bucket. */
  kv!: KV;
  onReconnect: (() => void) | undefined;

  static async open(url: string, config: NatsConfig, configFile: string, logger: Logger): Promise<NatsBus> {
    const address = parseAddress(url, config, configFile);
    const createRefusal = (problem: string) =>
      new Refusal('unavailable', `NATS at ${address.displayUrl} ${problem}.`);
    const nats = await connect({ ...address.options, ...CONNECTION_OPTIONS }).catch((error: unknown) => {
      throw createRefusal(`could not be joined: ${getErrorMessage(error)}`);
    });
    const bus = new NatsBus(nats, address, config.fleet);
    const problem =
      findServerProblem(bus) ??
      (await bus.ensureBucket().catch((error) => `refused the presence bucket: ${getErrorMessage(error)}`));
    if (problem) {
      await nats.close();
      throw createRefusal(problem);
    }
    void bus.#watchStatus(logger);
    return bus;
  }

  private constructor(
    readonly nats: NatsConnection,
    readonly address: NatsAddress,
    readonly fleet: string,
  ) {
    this.names = createNatsNames(fleet);
    this.js = jetstream(nats, { timeout: 2000 });
  }

  get displayUrl(): string {
    return this.address.displayUrl;
  }

  get isUnauthenticated(): boolean {
    const { info } = this.nats;
    return !this.address.hasCredentials || !(info?.auth_required || info?.tls_verify);
  }

  /** Creates the presence bucket if it is missing, as it is after a server restarts without its storage. */
  async ensureBucket(): Promise<void> {
    this.kv = await new Kvm(this.js).create(this.names.bucket, { history: 1 });
  }

  /** Fails unless the entry is still at `previousSeq`, which is 0 for one that was never written. */
  writePresence(name: string, presence: Presence, previousSeq: number): Promise<number> {
    return this.kv.put(name, JSON.stringify(presence), { previousSeq });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.nats.close();
  }

  async #watchStatus(logger: Logger): Promise<void> {
    for await (const status of this.nats.status()) {
      if (status.type === 'error') logger.error({ err: status.error }, 'NATS reported an error');
      if (status.type !== 'disconnect' && status.type !== 'reconnect') continue;
      this.isConnected = status.type === 'reconnect';
      logger.info(this.isConnected ? 'reconnected to NATS' : 'lost the connection to NATS');
      if (this.isConnected) this.onReconnect?.();
    }
    this.isConnected = false;
  }
}
