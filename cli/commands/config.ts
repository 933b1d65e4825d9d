import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { getDefaultDataDir } from '../../http/discovery.ts';
import { addReloadCommand } from '../config-reload.ts';
import { formatExamples } from '../options.ts';
import { printReply } from '../terminal.ts';

async function checkConfig(
  configFile: string | undefined,
  options: { dataDir: string; app?: string; json?: boolean },
): Promise<void> {
  const { loadConfigFile } = await import('../config-file.ts');
  const { dataDir } = options;
  const file = resolve(configFile ?? join(dataDir, 'troupe.toml'));
  const standaloneApp = configFile === undefined && !existsSync(file) && options.app;
  const path = standaloneApp ? resolve(standaloneApp) : file;
  const settings = await loadConfigFile(dataDir, standaloneApp ? undefined : file, options.app);
  const agents = [...settings.agents.keys()];
  printReply(options, { path, agents }, () => `${path} is valid. Its agents: ${agents.join(', ')}.`);
}

export function register(program: Command): void {
  const config = program
    .command('config')
    .description('check the config file, or apply it to a running daemon');
  config
    .command('check')
    .description('list what is wrong with a config file, whether or not a daemon is running')
    .argument('[file]', 'the config file (default: troupe.toml in the data directory)')
    .option('--data-dir <dir>', 'the data directory that it is for', getDefaultDataDir())
    .option('--app <file>', "the app that it is for (default: the config's app)")
    .option('--json', 'print JSON')
    .addHelpText('after', formatExamples('config check', 'config check staging.toml'))
    .action(checkConfig);
  addReloadCommand(config);
}
