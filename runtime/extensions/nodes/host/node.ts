import { mkdirSync } from 'node:fs';
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import manifest from '../../../../package.json' with { type: 'json' };
import type { AppConfig } from '../../../config/app-config.ts';
import type { Labels } from '../../../config/schema.ts';
import type { ConfigSection } from '../../../config/section.ts';
import { loadSettings } from '../../../config/settings.ts';
import type { Logger } from '../../../lib/logger.ts';
import { Refusal } from '../../../lib/refusal.ts';
import { waitWithTimeout } from '../../../lib/async.ts';
import type { AppToolRunner } from '../../../models/executors/executor.ts';
import { NatsBus } from '../bus.ts';
import { SubjectToken, listSecretFiles, natsSection } from '../config.ts';
import { NodeDirectory } from './node-directory.ts';
import { Lease, type NodeProfile } from './lease.ts';
import { HostSession } from './session.ts';
import { NodeExecutor } from './node-executor.ts';

interface NodeOptions {
  nats: string;
  dataDir: string;
  configFile?: string | undefined;
  app: AppConfig;
  runAppTool: AppToolRunner;
  /** The sections of all installed extensions, since a node can share the daemon's config file. */
  sections: readonly ConfigSection[];
  /** Defaults to the hostname followed by a prefix of the data directory's id. */
  name?: string | undefined;
  labels: Labels;
  slots: number;
  logger: Logger;
  /** `drain` stops the node once its effects in flight have ended, and `force` at once. */
  stop: { drain: AbortSignal; force: AbortSignal };
  /** Called each time the node acquires a lease. */
  onJoined(node: { name: string; fleet: string; url: string; workspace: string }): void;
}

const getDefaultName = ({ id }: NodeDirectory) =>
  `${hostname()
    .replace(/[^\w-].*/, '')
    .slice(0, 50)}-${id.slice(0, 6)}`;

interface ServeOptions extends Pick<NodeOptions, 'stop'> {
  graceMs: number;
  onAcquired: () => void;
}

/** Serves daemon sessions while `lease` is held. Resolves when all their work has terminated. */
async function serveLease(
  bus: NatsBus,
  executor: NodeExecutor,
  lease: Lease,
  { stop, graceMs, onAcquired }: ServeOptions,
): Promise<void> {
  const { nats, names } = bus;
  const seenSessionIds = new Set<string>();
  let current: { id: string; session: HostSession } | undefined;

  const subscription = nats.subscribe(names.toNode(lease.id, '*'), {
    callback(error, chunk) {
      if (error || !lease.isHeld()) return;
      const id = chunk.subject.slice(chunk.subject.lastIndexOf('.') + 1);
      // A new session id means that the daemon has restarted and abandoned its effects in flight.
      if (!seenSessionIds.has(id)) {
        seenSessionIds.add(id);
        const previousClosed = current?.session.close() ?? Promise.resolve();
        current = {
          id,
          session: new HostSession(bus, names.toDaemon(lease.id, id), executor, previousClosed),
        };
      }
      if (current?.id === id) current.session.channel.receiveChunk(chunk);
    },
  });
  // Stop the work immediately, even if a renewal is still waiting for its timeout.
  let closed: Promise<void> | undefined;
  lease.signal.addEventListener('abort', () => {
    subscription.unsubscribe();
    closed = current?.session.close();
  });
  const drain = async () => {
    if (current) await waitWithTimeout(graceMs, current.session.drain());
    lease.end();
  };
  stop.drain.addEventListener('abort', () => void drain(), { signal: lease.signal });
  stop.force.addEventListener('abort', () => lease.end(), { signal: lease.signal });
  await lease.keepAlive(onAcquired).finally(() => closed);
}

/** Runs a node until it is stopped, acquiring a new lease whenever one ends. */
export async function runNode(options: NodeOptions): Promise<void> {
  const { labels, slots, logger, stop, sections } = options;
  const dataDir = resolve(options.dataDir);
  const configFile = resolve(options.configFile ?? join(dataDir, 'troupe.toml'));
  const nameError = SubjectToken.optional().safeParse(options.name).error?.issues[0]?.message;
  if (nameError) throw new Refusal('invalid', `A node's name ${nameError}.`);
  const settings = await loadSettings({
    file: options.configFile,
    dataDir,
    app: options.app,
    toolNames: [],
    sections,
    forNode: true,
  });
  const { workspace, config } = settings;
  const natsConfig = natsSection.read(config).nats;
  mkdirSync(workspace, { recursive: true });

  using directory = new NodeDirectory(dataDir);
  await directory.reapCommands(logger);
  await using bus = await NatsBus.open(options.nats, natsConfig, configFile, logger);
  const name = options.name ?? getDefaultName(directory);
  const leaseMs = natsConfig.lease_seconds * 1000;
  const profile: NodeProfile = {
    name,
    folder: directory.id,
    leaseMs,
    version: manifest.version,
    labels,
    slots,
  };
  const hidden = [dataDir, configFile, ...listSecretFiles(natsConfig, configFile)];
  const executor = new NodeExecutor(name, settings, hidden, directory, options.runAppTool);
  const joined = { name, fleet: bus.fleet, url: bus.displayUrl, workspace };

  let lease: Lease | undefined;
  const graceMs = config.limits.shutdown_grace_seconds * 1000;
  while (!stop.drain.aborted) {
    lease = new Lease(bus, profile, logger);
    await serveLease(bus, executor, lease, { stop, graceMs, onAcquired: () => options.onJoined(joined) });
    if (!stop.drain.aborted) logger.info('the lease has ended, and all work here was stopped');
  }
  await lease?.release();
}
