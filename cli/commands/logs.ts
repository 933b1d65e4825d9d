import type { Command } from 'commander';
import type { LoggedEvent } from '../../runtime/operations/queries/events.ts';
import { ADDRESS_HELP, connectAndResolve } from '../address.ts';
import { addClientCommand, type ClientOptions, formatExamples } from '../options.ts';
import { indent, printReply } from '../terminal.ts';

async function printLogs(
  address: string,
  options: ClientOptions & { follow?: boolean; reasoning?: boolean },
): Promise<void> {
  const { renderEvent } = await import('../render/events.ts');
  const { client, id } = await connectAndResolve(address, options);

  async function printEvent(event: LoggedEvent): Promise<void> {
    if (!options.reasoning || event.type !== 'assistant_message' || !event.payload.hasReasoning)
      return printReply(options, event, renderEvent);
    const { reasoning = '' } = await client.call('GET /api/messages/:id', {
      id: `${event.payload.messageId}`,
    });
    printReply(
      options,
      { ...event, reasoning },
      () => `${renderEvent(event)}\n${indent(reasoning.trimEnd(), '    reasoning: ')}`,
    );
  }

  if (!options.follow) {
    for await (const { events } of client.pages('GET /api/runtime/tasks/:id/events', { id }))
      for (const event of events) await printEvent(event);
    return;
  }
  // Fetching reasoning is asynchronous, so output is serialised to keep its order.
  let printQueue = Promise.resolve();
  const onEvent = (event: LoggedEvent) => {
    printQueue = printQueue
      .then(() => printEvent(event))
      .catch(() => printReply(options, event, renderEvent));
  };
  await (await import('../follow.ts')).followWork(options, id, { onEvent }).finally(() => printQueue);
}

export function register(program: Command): void {
  addClientCommand(program, 'logs')
    .description("print an item's events, live or ended")
    .argument('<id>', ADDRESS_HELP)
    .option('-f, --follow', 'keep printing until the item ends, also across a restart of the daemon')
    .option('--reasoning', "also print the model's reasoning, under each reply")
    .addHelpText(
      'after',
      formatExamples('logs w42', 'logs 8c28 --follow', `logs w42 --json | jq 'select(.type == "tool_call")'`),
    )
    .action(printLogs);
}
