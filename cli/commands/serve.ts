import { type Command, InvalidArgumentError } from 'commander';
import { DEFAULT_PORT, getDefaultDataDir } from '../../http/discovery.ts';
import type { ServeCommandOptions } from '../run-daemon.ts';
import { formatExamples } from '../options.ts';

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('A port is a number from 0 to 65535.');
  return Number(text);
}

export function register(program: Command): void {
  program
    .command('serve')
    .description('run the daemon: the runtime, its HTTP API and the console')
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--port <number>', 'the port to listen on; 0 takes any free one', parsePort, DEFAULT_PORT)
    .option('--data-dir <dir>', 'where work is stored', getDefaultDataDir())
    .option('--config <file>', 'the config file (default: troupe.toml in the data directory)')
    .option('--app <file>', "a module that defines agents, tools and workflows (default: the config's app)")
    .option('--watch', 'restart when the app or the config file changes')
    .option('--nats <url>', 'the NATS server through which remote nodes are reached')
    .option('--paused', 'bring unfinished work back parked')
    .addHelpText(
      'after',
      formatExamples(
        'serve',
        'serve --port 8080 --data-dir ./data --config troupe.toml',
        'serve --app app.ts --watch',
      ),
    )
    .action(async (options: ServeCommandOptions) => (await import('../run-daemon.ts')).runDaemon(options));
}
