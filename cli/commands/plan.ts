import { resolve } from 'node:path';
import type { Command } from 'commander';
import { connectAndResolve } from '../address.ts';
import { collectPages, connect } from '../connection.ts';
import { formatCost, formatDateTime, formatTable } from '../format.ts';
import {
  addClientCommand,
  type ClientOptions,
  formatExamples,
  parseCount,
  parseDollars,
} from '../options.ts';
import { printNotice, printReply } from '../terminal.ts';

interface PlanRunOptions extends ClientOptions {
  example?: boolean;
  lanes?: number;
  repo?: string;
  agent?: string;
  budget?: number;
  artifacts?: string;
  detach?: boolean;
}

const PLAN_ARGUMENT_HELP = 'a w number, or a batch id or its prefix';
const MAX_LISTED_PLANS = 50;

const toAbsolutePath = (path: string | undefined) => (path === undefined ? undefined : resolve(path));
const getDetail = ({ detail }: { detail: string }) => detail;

async function checkPlan(path: string, options: { repo?: string; json?: boolean }): Promise<void> {
  const { readPlan } = await import('../../runtime/extensions/plans/input/read-plan.ts');
  const { summarizePlan } = await import('../../runtime/extensions/plans/input/summary.ts');
  const summary = summarizePlan(await readPlan(path, options));
  printReply(options, summary, ({ tasks, problems }) => {
    const rows = tasks.map(({ id, done, steps, depends_on, title }) => [
      id,
      done ? 'yes' : 'no',
      String(steps),
      depends_on.join(', ') || '-',
      title,
    ]);
    const listing =
      tasks.length > 0 ? [formatTable([['TASK', 'DONE', 'STEPS', 'DEPENDS ON', 'TITLE'], ...rows]), ''] : [];
    return [...listing, ...problems, `${tasks.length} task(s), ${problems.length} problem(s).`].join('\n');
  });
  if (summary.problems.length > 0) process.exitCode = 1;
}

async function runPlan(path: string | undefined, options: PlanRunOptions): Promise<void> {
  const { example, lanes, agent, budget: budget_usd } = options;
  if ((path === undefined) === !example)
    throw new Error('Pass either a path (a plan.toml or a directory of task packets) or --example.');
  const paths = {
    path: toAbsolutePath(path),
    repo: toAbsolutePath(options.repo),
    artifacts: toAbsolutePath(options.artifacts),
  };
  const started = await connect(options).call('POST /api/plans', {
    body: { ...paths, example: example || undefined, lanes, agent, budget_usd },
  });
  const { work_id, batch_id } = started;
  if (!options.json)
    printNotice(
      `Started ${work_id} (${batch_id}).${example ? ' Its agents are playbooks: no language model is in use.' : ''}`,
    );
  if (options.detach) return printReply(options, started, () => batch_id);
  await (await import('../plans/follow.ts')).followPlan(options, work_id);
}

async function listPlans(options: ClientOptions): Promise<void> {
  const plans = await collectPages(
    connect(options).pages('GET /api/plans'),
    (page) => page.plans,
    MAX_LISTED_PLANS,
  );
  const rows = plans.map(({ id, state, parked_on, members, started_at_unix_ms, cost_usd, name }) => [
    id,
    parked_on ?? state,
    `${members?.succeeded}/${members?.total}`,
    formatDateTime(started_at_unix_ms),
    formatCost(cost_usd),
    name,
  ]);
  printReply(options, { plans }, () =>
    rows.length > 0
      ? formatTable([['ID', 'STATE', 'TASKS', 'STARTED', 'COST', 'NAME'], ...rows])
      : 'No plan has run yet. Try "troupe plan run --example".',
  );
}

async function showStatus(
  address: string | undefined,
  options: ClientOptions & { follow?: boolean },
): Promise<void> {
  if (address === undefined) return listPlans(options);
  const { id } = await connectAndResolve(address, options);
  const { followPlan, showPlan } = await import('../plans/follow.ts');
  await (options.follow ? followPlan : showPlan)(options, id);
}

function registerControlCommands(plan: Command): void {
  const addControlCommand = (name: string, description: string) =>
    addClientCommand(plan, name).description(description).argument('<plan>', PLAN_ARGUMENT_HELP);

  for (const [verb, description] of [
    ['pause', 'park its agents at their next step, and start no task'],
    ['resume', 'continue after a pause, a resolved conflict or a kill'],
  ] as const) {
    addControlCommand(verb, description).action(async (address: string, options: ClientOptions) => {
      const { client, id } = await connectAndResolve(address, options);
      printReply(options, await client.call(`POST /api/plans/:id/${verb}`, { id }), getDetail);
    });
  }

  addControlCommand('retry', 'run a failed, killed or conflicted task again, with its work so far')
    .argument('<task>', "the task's id")
    .option('--top-up <usd>', "raise the task's budget, and the plan's, by this much", parseDollars)
    .action(async (address: string, task: string, options: ClientOptions & { topUp?: number }) => {
      const { client, id } = await connectAndResolve(address, options);
      printReply(
        options,
        await client.call('POST /api/plans/:id/retry', { id, body: { task, top_up_usd: options.topUp } }),
        getDetail,
      );
    });

  addControlCommand('skip', 'skip a task, and let its dependents run without it')
    .argument('<task>', "the task's id")
    .action(async (address: string, task: string, options: ClientOptions) => {
      const { client, id } = await connectAndResolve(address, options);
      printReply(options, await client.call('POST /api/plans/:id/skip', { id, body: { task } }), getDetail);
    });

  addControlCommand('segment', "approve a task's request for a segment in another repository")
    .argument('<task>', "the task's id")
    .argument('<repo>', "the repository's id")
    .option('--deny', 'deny it instead')
    .option('--reason <text>', 'why')
    .action(
      async (
        address: string,
        task: string,
        repo: string,
        options: ClientOptions & { deny?: boolean; reason?: string },
      ) => {
        const { client, id } = await connectAndResolve(address, options);
        const body = { task, repo, approve: !options.deny, reason: options.reason };
        printReply(options, await client.call('POST /api/plans/:id/segments', { id, body }), getDetail);
      },
    );

  addControlCommand('send', 'send a message to every worker, or to one')
    .argument('<message>')
    .option('--to <agent>', 'a task id, an agent id or a w number')
    .option('--interrupt', 'interrupt the model call or tool in flight')
    .action(
      async (
        address: string,
        message: string,
        options: ClientOptions & { to?: string; interrupt?: boolean },
      ) => {
        const { client, id } = await connectAndResolve(address, options);
        const body = { to: options.to, message, mode: options.interrupt ? 'interrupt' : 'next' } as const;
        printReply(options, await client.call('POST /api/plans/:id/mail', { id, body }), ({ deliveries }) =>
          deliveries.map(({ to, delivery_id }) => `Sent to ${to} (delivery ${delivery_id}).`).join('\n'),
        );
      },
    );
}

export function register(program: Command): void {
  const plan = program
    .command('plan')
    .description('check, run and steer plans: tasks with dependencies, in lanes, merged with git')
    .addHelpText(
      'after',
      formatExamples(
        'plan run --example',
        'plan check tasks/',
        'plan run tasks/ --repo . --lanes 4',
        'plan retry w12 AUTH-014',
      ),
    );

  plan
    .command('check')
    .description("list a plan's tasks and problems, without a daemon")
    .argument('<path>', 'a plan.toml or a directory of task packets')
    .option('--repo <dir>', "the git repository to work in, in place of the plan's own")
    .option('--json', 'print JSON')
    .action(checkPlan);

  addClientCommand(plan, 'run')
    .summary('run a plan, and show its progress')
    .description(
      'Run a plan. Progress goes to stderr and the result to stdout. Ctrl-C leaves the plan going.',
    )
    .argument('[path]', "a plan.toml or a directory of task packets, on the daemon's machine")
    .option('--example', 'run the bundled example, on playbooks and in scratch repositories')
    .option('--lanes <count>', "how many tasks run at once (default: the plan's, or 3)", parseCount)
    .option('--repo <dir>', "the git repository to work in, in place of the plan's own")
    .option('--agent <name>', 'the agent for tasks that name none')
    .option('--budget <usd>', 'the most that the whole plan may spend', parseDollars)
    .option(
      '--artifacts <dir>',
      'where its snapshots and logs go, such as .pi (default: in the data directory)',
    )
    .option('-d, --detach', 'print the batch id and return at once')
    .action(runPlan);

  addClientCommand(plan, 'status')
    .description("show a plan's lanes and tasks, or list the latest plans")
    .argument('[plan]', PLAN_ARGUMENT_HELP)
    .option('-f, --follow', 'show its progress until it ends')
    .action(showStatus);

  registerControlCommands(plan);
}
