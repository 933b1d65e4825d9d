import { availableParallelism } from 'node:os';
import { type Command, InvalidArgumentError } from 'commander';
import { getDefaultDataDir } from '../../http/discovery.ts';
import { formatExamples, parseCount } from '../options.ts';
import { print } from '../terminal.ts';

interface NodeCommandOptions {
  nats: string;
  label?: Record<string, string>;
  slots: number;
  name?: string;
  dataDir: string;
  config?: string;
  app?: string;
}

function addLabel(text: string, labels: NodeCommandOptions['label']): NodeCommandOptions['label'] {
  const [, key, value] = /^\s*([^=\s]+)\s*=\s*(.*\S)\s*$/.exec(text) ?? [];
  if (!key || !value) throw new InvalidArgumentError('Expected key=value, such as os=linux.');
  if (labels && Object.hasOwn(labels, key)) throw new InvalidArgumentError(`Duplicate label key "${key}".`);
  return { ...labels, [key]: value };
}

async function startNode({
  label: labels = {},
  config: configFile,
  ...options
}: NodeCommandOptions): Promise<void> {
  const { handleStopSignals, createProcessLogger } = await import('../process-lifecycle.ts');
  const { runNode } = await import('../../runtime/extensions/nodes/host/node.ts');
  const { CONFIG_SECTIONS } = await import('../../runtime/installed-extensions.ts');
  const { loadApp } = await import('../../runtime/load-app.ts');
  const { createAppToolRunner } = await import('../../runtime/user-tool.ts');
  const logger = createProcessLogger();
  const app = await loadApp(options.app, { file: configFile, dataDir: options.dataDir });
  await runNode({
    ...options,
    labels,
    configFile,
    app,
    runAppTool: createAppToolRunner(app.tools ?? []),
    sections: CONFIG_SECTIONS,
    logger,
    stop: handleStopSignals(logger),
    onJoined: ({ name, fleet, url, workspace }) =>
      print(`Node ${name} has joined the fleet "${fleet}" on ${url}\nWorkspace: ${workspace}`),
  });
  // Idle keep-alive connections to providers would delay the exit.
  process.exit(0);
}

export function register(program: Command): void {
  program
    .command('node')
    .description("run remote agents' model calls and tools on this machine")
    .requiredOption('--nats <url>', "the NATS server of the daemon's fleet")
    .option('--label <key=value>', 'a label that runs can require; may be repeated', addLabel)
    .option('--slots <number>', 'the maximum number of active runs', parseCount, 2 * availableParallelism())
    .option('--name <name>', "its name in the fleet (default: the hostname and the data directory's id)")
    .option('--data-dir <dir>', 'where it stores its identity and process records', getDefaultDataDir())
    .option('--config <file>', 'the config file (default: troupe.toml in the data directory)')
    .option('--app <file>', "the app whose tools remote agents run here (default: the config's app)")
    .addHelpText('after', formatExamples('node --nats nats://127.0.0.1:4222 --label os=linux --slots 8'))
    .action(startNode);
}
