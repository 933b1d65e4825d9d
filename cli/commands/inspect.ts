import { type Command, Option } from 'commander';
import { withQuery } from '../../http/client.ts';
import type { Chart } from '../../inspect/chart.ts';
import type { InspectMessage } from '../../inspect/stream.ts';
import { ADDRESS_HELP, connectAndResolve } from '../address.ts';
import { addClientCommand, type ClientOptions, formatExamples } from '../options.ts';
import { print, printJson, printReply } from '../terminal.ts';

async function printDiagrams(options: ClientOptions): Promise<void> {
  const { listCharts } = await import('../../inspect/catalog.ts');
  const { toMarkdown } = await import('../../inspect/diagrams.ts');
  printReply(options, { machines: listCharts() }, ({ machines }) => toMarkdown(machines));
}

async function inspectWork(
  address: string | undefined,
  options: ClientOptions & { follow?: boolean; diagrams?: boolean },
) {
  if (Boolean(options.diagrams) === (address !== undefined))
    throw new Error('Give either an id or --diagrams.');
  if (address === undefined) return printDiagrams(options);
  const { renderInspection, renderStep } = await import('../render/inspection.ts');
  const { client, id } = await connectAndResolve(address, options);
  if ((await client.call('GET /api/runtime/tasks/:id', { id })).actor_kind === 'workflow')
    return (await import('../inspect-workflow.ts')).inspectWorkflowRun(id, options);
  if (!options.follow)
    return printReply(
      options,
      await client.call('GET /api/runtime/tasks/:id/machine', { id }),
      renderInspection,
    );

  const { readSocket } = await import('../socket.ts');
  let chart: Chart | undefined;
  for await (const message of readSocket<InspectMessage>(options, withQuery('/api/inspect', { work: id }))) {
    if (options.json) printJson(message);
    else if (message.type === '@xstate.actor' && message.inspection?.item) {
      chart = message.inspection.chart;
      print(renderInspection({ ...message.inspection, item: message.inspection.item }));
    } else if (message.type === '@xstate.snapshot' && chart) {
      for (const step of message.steps ?? []) print(renderStep(chart, step));
    }
  }
}

export function register(program: Command): void {
  addClientCommand(program, 'inspect')
    .description("show a live item's statechart, context and recent transitions")
    .argument('[id]', ADDRESS_HELP)
    .option('-f, --follow', 'keep printing transitions until its actor stops')
    .addOption(
      new Option('--diagrams', 'print every machine as Mermaid; needs no daemon').conflicts('follow'),
    )
    .addHelpText(
      'after',
      formatExamples('inspect w42', 'inspect 8c28 --follow', 'inspect --diagrams > machines.md'),
    )
    .action(inspectWork);
}
