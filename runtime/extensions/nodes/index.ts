import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../../operations/context.ts';
import { defineExtension, type ServiceHooks } from '../../operations/extension.ts';
import type { ExecutorProvider } from '../../work/types.ts';
import { CREDENTIALS_HINT, listSecretFiles, natsSection } from './config.ts';
import type { Fleet } from './fleet/fleet.ts';

function hideSecretFiles({ settings, configFile, hiddenPaths }: OperationContext): void {
  const files = listSecretFiles(natsSection.read(settings.config).nats, configFile);
  hiddenPaths.push(...files.filter((file) => !hiddenPaths.includes(file)));
}

/** Provides the executors of `remote` agents. Without `--nats` there is no fleet. */
class NodeService implements ServiceHooks, ExecutorProvider {
  constructor(
    private readonly context: OperationContext,
    readonly fleet: Fleet | undefined,
  ) {}

  requireFleet(): Fleet {
    if (this.fleet) return this.fleet;
    throw new Refusal(
      'invalid',
      'Remote nodes are reached through NATS, and this daemon was started without it. Start it with "troupe serve --nats URL".',
    );
  }

  open: ExecutorProvider['open'] = async (...request) => this.requireFleet().openExecutor(...request);

  assertAvailable(): void {
    this.requireFleet();
  }

  /** A sandbox with network access could escape by publishing to a node, unless NATS requires credentials. */
  assertSandboxHolds(sandbox: { network?: boolean | undefined } | false | undefined): void {
    if (!sandbox || !sandbox.network || !this.fleet?.bus.isUnauthenticated) return;
    throw new Refusal(
      'invalid',
      `Nothing is run in a sandbox with network = true while NATS at ${this.fleet.bus.displayUrl} accepts unauthenticated clients, since a command could escape through a node. Have the server require credentials. ${CREDENTIALS_HINT}`,
    );
  }

  waitUntilReaped: Fleet['waitUntilReaped'] = async (node, work) => this.fleet?.waitUntilReaped(node, work);

  reconfigure(): void {
    hideSecretFiles(this.context);
  }

  async stop(): Promise<void> {
    await this.fleet?.close();
  }
}

export const nodesExtension = defineExtension({
  name: 'nodes',
  config: natsSection,
  async start(context) {
    hideSecretFiles(context);
    if (context.nats === undefined) return new NodeService(context, undefined);
    // The NATS client is loaded only when it is needed.
    const { Fleet } = await import('./fleet/fleet.ts');
    return new NodeService(context, await Fleet.open(context, context.nats));
  },
  executors: (service) => ({ remote: service }),
  status: ({ fleet }) => ({
    dependencies: fleet
      ? [{ kind: 'nats', name: fleet.bus.displayUrl, state: fleet.bus.isConnected ? 'up' : 'down' }]
      : [],
  }),
});
