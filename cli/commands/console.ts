import type { Command } from 'commander';
import { connect } from '../connection.ts';
import { addClientCommand, type ClientOptions, formatExamples } from '../options.ts';
import { printNotice, printReply } from '../terminal.ts';

export function register(program: Command): void {
  addClientCommand(program, 'console')
    .description('print a one-time link that signs a browser in to the console')
    .addHelpText('after', formatExamples('console', 'console | xargs xdg-open'))
    .action(async (options: ClientOptions) => {
      const link = await connect(options).call('POST /api/console/links');
      if (!options.json) printNotice('Open this link in a browser. It works once, within 15 minutes:');
      printReply(options, link, ({ url }) => url);
    });
}
