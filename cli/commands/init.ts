import type { Command } from 'commander';
import { getDefaultDataDir } from '../../http/discovery.ts';
import type { InitOptions } from '../init/init.ts';
import { formatExamples } from '../options.ts';

export function register(program: Command): void {
  program
    .command('init')
    .summary('write a config for this machine')
    .description(
      'Find an API key or a local model server, test the sandbox, and write a commented config. It replaces no file.',
    )
    .option('--data-dir <dir>', 'the data directory that it is for', getDefaultDataDir())
    .option('--config <file>', 'the file to write (default: troupe.toml in the data directory)')
    .option('--base-url <url>', 'use this OpenAI-compatible server, such as http://127.0.0.1:11434/v1')
    .option('--app [file]', 'also write an app file (default: troupe.app.ts in this directory)')
    .option('--json', 'print JSON')
    .addHelpText('after', formatExamples('init', 'init --app', 'init --base-url http://gpu-host:8000/v1'))
    .action(async (options: InitOptions) => (await import('../init/init.ts')).runInit(options));
}
