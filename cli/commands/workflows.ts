import { readFileSync } from 'node:fs';
import { type Command, InvalidArgumentError } from 'commander';
import { ADDRESS_HELP, connectAndResolve } from '../address.ts';
import { collectPages, connect } from '../connection.ts';
import {
  addClientCommand,
  type ClientOptions,
  formatExamples,
  parseCount,
  parseDollars,
  parseJson,
  parseSeconds,
} from '../options.ts';
import { renderRuns, renderWorkflows } from '../render/workflows.ts';
import { reportStartedRun } from '../started-run.ts';
import { printReply } from '../terminal.ts';

interface StartOptions extends ClientOptions {
  input?: unknown;
  key?: string;
  detach?: boolean;
  budget?: number;
  timeout?: number;
}

const NAME_HELP = "the workflow's name";

const parseInput = (text: string): unknown =>
  parseJson(text === '-' ? new TextDecoder().decode(readFileSync(0)) : text);

function parseEvent(text: string): { type: string } {
  if (text === '') throw new InvalidArgumentError('Give an event type, or an event as JSON.');
  return text === '-' || /^\s*[{["]/.test(text) ? (parseInput(text) as { type: string }) : { type: text };
}

async function startRun(workflow: string, options: StartOptions): Promise<void> {
  const { input, key, budget: budget_usd, timeout: timeout_seconds } = options;
  const body = { workflow, input, key, budget_usd, timeout_seconds };
  await reportStartedRun(options, await connect(options).call('POST /api/runs', { body }));
}

async function sendEvent(
  address: string,
  event: { type: string },
  options: ClientOptions & { idempotencyKey?: string },
): Promise<void> {
  const { client, id } = await connectAndResolve(address, options);
  const { idempotencyKey } = options;
  const reply = await client.call('POST /api/runs/:id/events', { id, body: event, idempotencyKey });
  const state = JSON.stringify(reply.snapshot.value);
  printReply(options, reply, ({ outcome }) =>
    outcome === 'processed'
      ? `Processed "${event.type}". The state is ${state}.`
      : `Ignored "${event.type}": the state ${state} has no enabled transition for it.`,
  );
  if (reply.error !== undefined) throw new Error(reply.error);
  if (reply.outcome === 'ignored') process.exitCode = 1;
}

async function listRuns(
  id: string,
  options: ClientOptions & { live?: boolean; state?: string; key?: string; limit: number },
): Promise<void> {
  const { live, state, key, limit } = options;
  const query = { live, state, key, limit };
  const pages = connect(options).pages('GET /api/workflows/:id/runs', { id, query });
  printReply(options, { runs: await collectPages(pages, (page) => page.runs, limit) }, renderRuns);
}

export function register(program: Command): void {
  const workflows = program
    .command('workflows')
    .description("start the app's workflows, and send events to their runs")
    .addHelpText('after', formatExamples('workflows', 'workflows start order', 'workflows send w42 approve'));

  addClientCommand(workflows, 'list', { isDefault: true })
    .description('show each workflow, with the number of live runs in each state')
    .addHelpText('after', formatExamples('workflows list'))
    .action(async (options: ClientOptions) =>
      printReply(options, await connect(options).call('GET /api/workflows'), renderWorkflows),
    );

  addClientCommand(workflows, 'start')
    .summary('start a run, and print its output')
    .description(
      'Start a run. Progress goes to stderr and the output to stdout. Ctrl-C leaves the run going.',
    )
    .argument('<name>', NAME_HELP)
    .option('--input <json>', "the machine's input; - reads it from stdin", parseInput)
    .option('--key <key>', 'use the live run that has this key, if there is one')
    .option('-d, --detach', 'print the run id and return at once')
    .option('--budget <usd>', 'the most that the run and its descendants may spend', parseDollars)
    .option('--timeout <time>', 'stop the run after this long, such as 90s or 15m', parseSeconds)
    .addHelpText(
      'after',
      formatExamples(
        `workflows start triage --input '{"issue": 42}' --budget 2`,
        'workflows start order --key order-1017 --detach --input - < order.json',
      ),
    )
    .action(startRun);

  addClientCommand(workflows, 'send')
    .description('send an event to a run, and print its new state; exits 1 if the event is ignored')
    .argument('<id>', ADDRESS_HELP)
    .argument('<event>', 'an event type, or an event as JSON; - reads it from stdin', parseEvent)
    .option('--idempotency-key <key>', 'process the event once, however often it is sent with this key')
    .addHelpText(
      'after',
      formatExamples('workflows send w42 cancel', `workflows send w42 '{"type": "pay", "amount": 30}'`),
    )
    .action(sendEvent);

  addClientCommand(workflows, 'runs')
    .description("list a workflow's runs, newest first")
    .argument('<name>', NAME_HELP)
    .option('--live', 'only runs that have not ended')
    .option('--state <path>', 'only live runs in this state, such as review.pending')
    .option('--key <key>', 'only runs with this key')
    .option('--limit <count>', 'how many to show', parseCount, 100)
    .addHelpText('after', formatExamples('workflows runs order --state awaitingPayment'))
    .action(listRuns);
}
