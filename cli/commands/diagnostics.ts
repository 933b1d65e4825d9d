import type { Command } from 'commander';
import { collectPages, connect } from '../connection.ts';
import { formatDateTime } from '../format.ts';
import { addClientCommand, type ClientOptions, formatExamples, parseCount } from '../options.ts';
import { printNotice, printReply } from '../terminal.ts';

async function printDiagnostics(options: ClientOptions & { limit: number }): Promise<void> {
  const { renderEvent } = await import('../render/events.ts');
  const { limit } = options;
  const pages = connect(options).pages('GET /api/diagnostics', { query: { limit: limit + 1 } });
  const found = await collectPages(pages, (page) => page.events, limit + 1);
  const events = found.slice(0, limit);
  printReply(options, { events }, () =>
    events.length === 0
      ? 'No crashes, retries, timeouts or failures are on record.'
      : events
          .map((event) => renderEvent(event, `${formatDateTime(event.ts)}  ${event.workId.padEnd(6)}`))
          .join('\n'),
  );
  if (found.length > limit) printNotice(`These are the newest ${limit}. Raise --limit for older ones.`);
}

export function register(program: Command): void {
  addClientCommand(program, 'diagnostics')
    .description('list crashes, retries, timeouts and failures, newest first')
    .option('--limit <count>', 'list at most this many', parseCount, 100)
    .addHelpText('after', formatExamples('diagnostics', 'diagnostics --limit 1000 --json'))
    .action(printDiagnostics);
}
