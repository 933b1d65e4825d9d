import type { Command } from 'commander';
import { connect } from './connection.ts';
import { addClientCommand, type ClientOptions, formatExamples } from './options.ts';
import { printReply } from './terminal.ts';

async function reloadConfig(options: ClientOptions): Promise<void> {
  const { path, version, needs_restart, warnings } = await connect(options).call('POST /api/config/reload');
  const restart = needs_restart.length > 0 ? `\nThese need a restart: ${needs_restart.join(', ')}.` : '';
  printReply(options, { path, version, needs_restart, warnings }, () =>
    [`New jobs now begin with ${path}.${restart}`, ...warnings.map((text) => `Warning: ${text}`)].join('\n'),
  );
}

/** The command of the config-editor extension. */
export function addReloadCommand(config: Command): void {
  addClientCommand(config, 'reload')
    .description("apply the daemon's config file to new jobs, after editing it by hand")
    .addHelpText('after', formatExamples('config reload'))
    .action(reloadConfig);
}
