import { type Command, Option } from 'commander';
import type { SteerMode } from '../../machines/types.ts';
import { ADDRESS_HELP, connectAndResolve } from '../address.ts';
import { connect } from '../connection.ts';
import { formatCost, formatTable } from '../format.ts';
import { assertAllKilled, renderKill } from '../render/kill-report.ts';
import { addClientCommand, type ClientOptions, formatExamples, parseDollars } from '../options.ts';
import { fetchTasks, renderTasks } from '../render/task-table.ts';
import { toSingleLine, printReply } from '../terminal.ts';

interface TargetOptions extends ClientOptions {
  all?: boolean;
  cascade?: boolean;
}

function assertOneTarget(address: string | undefined, { all = false }: TargetOptions): void {
  if (all === (address !== undefined)) throw new Error('Give either an id or --all.');
}

async function killWork(address: string | undefined, options: TargetOptions): Promise<void> {
  assertOneTarget(address, options);
  const killed = await (address === undefined
    ? connect(options).call('POST /api/runtime/kill')
    : connectAndResolve(address, options).then(({ client, id }) =>
        client.call('POST /api/runtime/tasks/:id/kill', { id, query: { cascade: options.cascade } }),
      ));
  printReply(options, killed, renderKill);
  assertAllKilled(killed.targets.map(({ outcome }) => outcome));
}

async function sendMessage(
  address: string,
  message: string,
  options: ClientOptions & { mode: SteerMode; wait?: boolean },
) {
  const { client, id } = await connectAndResolve(address, options);
  const sent = await client.call('POST /api/runtime/tasks/:id/message', {
    id,
    query: { wait: options.wait ? 'delivered' : 'queued' },
    body: { message, mode: options.mode },
  });
  const verb = sent.state === 'delivered' ? 'Delivered to' : 'Message queued for';
  printReply(
    options,
    sent,
    () => `${verb} ${sent.id} ${toSingleLine(sent.name)} (delivery ${sent.delivery_id}).`,
  );
}

const createPauseAction =
  (verb: 'pause' | 'resume') => async (address: string | undefined, options: TargetOptions) => {
    assertOneTarget(address, options);
    const changed = await (address === undefined
      ? connect(options).call(`POST /api/runtime/${verb}`)
      : connectAndResolve(address, options).then(({ client, id }) =>
          client.call(`POST /api/runtime/tasks/:id/${verb}`, { id, query: { cascade: options.cascade } }),
        ));
    const outcome = verb === 'pause' ? 'pauses at its next step' : 'resumed';
    printReply(options, changed, ({ targets }) =>
      targets.length === 0
        ? 'No agent is running.'
        : formatTable(targets.map(({ id, name }) => [id, outcome, name])),
    );
  };

async function topUpBudget(address: string, usd: number, options: ClientOptions): Promise<void> {
  const { client, id } = await connectAndResolve(address, options);
  const budgetOwner = await client.call('POST /api/runtime/tasks/:id/top-up', { id, body: { usd } });
  printReply(
    options,
    budgetOwner,
    () => `The budget of ${budgetOwner.id} is now ${formatCost(budgetOwner.budget_usd ?? null)}.`,
  );
}

export function register(program: Command): void {
  const tasks = program
    .command('tasks')
    .description('list, kill, steer, pause and top up live work')
    .addHelpText(
      'after',
      formatExamples('tasks list', 'tasks kill w42', 'tasks send 8c28 "Skip the tests"', 'tasks pause --all'),
    );

  addClientCommand(tasks, 'list', { isDefault: true })
    .description('list every live work item')
    .addHelpText('after', formatExamples('tasks list', "tasks list --json | jq -r '.running[].id'"))
    .action(async (options: ClientOptions) =>
      printReply(options, await fetchTasks(connect(options)), renderTasks),
    );

  addClientCommand(tasks, 'kill')
    .description('end an item and all below it; fails unless every target is verified gone')
    .argument('[id]', ADDRESS_HELP)
    .addOption(new Option('--all', 'kill all work').conflicts('cascade'))
    .option('--no-cascade', 'leave what it started running')
    .addHelpText(
      'after',
      formatExamples('tasks kill w42', 'tasks kill 8c28 --no-cascade', 'tasks kill --all'),
    )
    .action(killWork);

  addClientCommand(tasks, 'send')
    .description('steer a sub-agent with a message; waits while its queue is full')
    .argument('<id>', ADDRESS_HELP)
    .argument('<message>', 'what to tell it')
    .addOption(
      new Option('--mode <mode>', 'cut the current step short, or wait for the next')
        .choices(['interrupt', 'next'])
        .default('interrupt'),
    )
    .option('--wait', 'return when the agent has read it, not when it is queued')
    .addHelpText(
      'after',
      formatExamples('tasks send w42 "Use staging"', 'tasks send w42 "Then sum up" --mode next --wait'),
    )
    .action(sendMessage);

  for (const [verb, description] of [
    ['pause', 'park an agent, or the members of a batch, at the next step boundary'],
    ['resume', 'release a paused agent or batch'],
  ] as const) {
    addClientCommand(tasks, verb)
      .description(description)
      .argument('[id]', ADDRESS_HELP)
      .option('--all', `${verb} every agent`)
      .option('--cascade', 'include every agent below it')
      .addHelpText('after', formatExamples(`tasks ${verb} w42 --cascade`, `tasks ${verb} --all`))
      .action(createPauseAction(verb));
  }

  addClientCommand(tasks, 'top-up')
    .description('raise the tightest budget that covers an item')
    .argument('<id>', ADDRESS_HELP)
    .argument('<usd>', 'how much to add', parseDollars)
    .addHelpText('after', formatExamples('tasks top-up w42 5'))
    .action(topUpBudget);
}
