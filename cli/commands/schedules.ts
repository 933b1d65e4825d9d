import { type Command, Option } from 'commander';
import type { ScheduleDefinition } from '../../runtime/extensions/schedules/definition.ts';
import type { ScheduleRunView, ScheduleView } from '../../runtime/extensions/schedules/views.ts';
import { collectPages, connect } from '../connection.ts';
import { formatDateTime, formatDuration, formatTable } from '../format.ts';
import {
  addClientCommand,
  type ClientOptions,
  formatExamples,
  parseCount,
  parseDollars,
  parseJson,
  parseSeconds,
} from '../options.ts';
import { printReply } from '../terminal.ts';

interface AddScheduleOptions
  extends
    ClientOptions,
    Pick<
      ScheduleDefinition,
      'cron' | 'timezone' | 'at' | 'message' | 'command' | 'agent' | 'workflow' | 'input'
    > {
  every?: number;
  budget?: number;
  timeout?: number;
  onMissed?: ScheduleDefinition['on_missed'];
  onOverlap?: ScheduleDefinition['on_overlap'];
  deliver?: string;
}

const NAME_HELP = "the schedule's name";

const formatTiming = ({ cron, timezone, every_seconds = 0, at }: ScheduleDefinition) =>
  cron ? `${cron} (${timezone})` : at ? `at ${at}` : `every ${formatDuration(every_seconds * 1000)}`;

const formatSummary = ({ name, state, next_unix_ms: next }: ScheduleView) =>
  [`${name} is ${state}.`, ...next.map((time) => `  due ${formatDateTime(time)}`)].join('\n');

const describeStatus = ({ status, delivery }: ScheduleRunView) =>
  delivery?.error ? `${status}, not delivered` : status;

const toCells = ({ name, state, definition, next_unix_ms: [next], last_run }: ScheduleView) => [
  name,
  state,
  formatTiming(definition),
  next ? formatDateTime(next) : '-',
  last_run ? describeStatus(last_run) : '-',
  definition.command ?? definition.message ?? `workflow ${definition.workflow}`,
];

const toRunCells = (run: ScheduleRunView) => [
  formatDateTime(run.due_at_unix_ms),
  describeStatus(run),
  run.cause,
  run.work_id ?? '-',
  [run.detail?.split('\n', 1)[0], run.delivery?.error && `(${run.delivery.error})`].filter(Boolean).join(' '),
];

async function listSchedules(options: ClientOptions): Promise<void> {
  let held = false;
  const schedules = await collectPages(connect(options).pages('GET /api/schedules'), (page) => {
    held = page.held;
    return page.schedules;
  });
  const warning = held ? ['Everything is paused. "troupe tasks resume --all" lets schedules run again.'] : [];
  printReply(options, { schedules, total: schedules.length, held }, ({ total }) =>
    total === 0
      ? 'Nothing is scheduled.'
      : formatTable([
          ['NAME', 'STATE', 'WHEN', 'NEXT', 'LAST', 'WHAT'],
          ...schedules.map(toCells),
          ...warning,
        ]),
  );
}

async function addSchedule(name: string, options: AddScheduleOptions): Promise<void> {
  const { cron, timezone, at, message, command, agent, workflow, input } = options;
  const [channel = '', ...recipient] = options.deliver?.split(':') ?? [];
  const body = {
    ...{ name, cron, timezone, at, message, command, agent, workflow, input },
    every_seconds: options.every,
    budget_usd: options.budget,
    timeout_seconds: options.timeout,
    on_missed: options.onMissed,
    on_overlap: options.onOverlap,
    deliver:
      options.deliver === undefined ? undefined : { channel, recipient: recipient.join(':') || 'default' },
  };
  printReply(options, await connect(options).call('POST /api/schedules', { body }), formatSummary);
}

async function showHistory(id: string, options: ClientOptions & { limit: number }): Promise<void> {
  const pages = connect(options).pages('GET /api/schedules/:id/runs', { id });
  const runs = await collectPages(pages, (page) => page.runs, options.limit);
  printReply(options, { runs }, () =>
    runs.length === 0
      ? `${id} has not run yet.`
      : formatTable([['DUE', 'STATUS', 'CAUSE', 'JOB', 'RESULT'], ...runs.map(toRunCells)]),
  );
}

async function runSchedule(id: string, options: ClientOptions): Promise<void> {
  const started = await connect(options).call('POST /api/schedules/:id/run', { id });
  printReply(options, started, ({ status, work_id, detail }) =>
    status === 'running' ? `Started as ${work_id}.` : `The run is ${status}. ${detail}`,
  );
  if (started.status === 'skipped' || started.status === 'failed') process.exitCode = 1;
}

export function register(program: Command): void {
  const schedules = program
    .command('schedules')
    .description('run agents, commands and workflows at set times')
    .addHelpText('after', formatExamples('schedules', 'schedules add disk --every 15m --command "df -h"'));

  const addScheduleCommand = (verb: string, description: string) =>
    addClientCommand(schedules, verb)
      .description(description)
      .argument('<name>', NAME_HELP)
      .addHelpText('after', formatExamples(`schedules ${verb} report`));

  addClientCommand(schedules, 'list', { isDefault: true })
    .description('show each schedule, with its next time and last result')
    .addHelpText('after', formatExamples('schedules list'))
    .action(listSchedules);

  addClientCommand(schedules, 'add')
    .description(
      'add a schedule: one of --cron, --every and --at, and one of --message, --command and --workflow',
    )
    .argument('<name>', NAME_HELP)
    .option('--cron <pattern>', 'a cron pattern, such as "30 9 * * mon-fri"')
    .option('--timezone <zone>', "the pattern's time zone (default: the daemon's)")
    .option('--every <time>', 'an interval, such as 90s, 15m or 24h', parseSeconds)
    .option('--at <time>', 'one time with its offset, such as 2030-01-31T09:00:00+01:00')
    .option('--message <text>', 'the prompt for an agent')
    .option('--agent <name>', 'the agent, if not the default one')
    .option('--budget <usd>', 'the most that one run may spend', parseDollars)
    .option('--timeout <time>', 'end a run after this long', parseSeconds)
    .option('--command <command>', 'a shell command, which runs without approval')
    .option('--workflow <name>', "one of the app's workflows")
    .option('--input <json>', "the workflow's input", parseJson)
    .addOption(
      new Option('--on-missed <policy>', 'after downtime (default: run_once)').choices(['run_once', 'skip']),
    )
    .addOption(
      new Option('--on-overlap <policy>', 'when the last run has not ended (default: skip)').choices([
        'skip',
        'queue',
        'replace',
        'allow',
      ]),
    )
    .option(
      '--deliver <channel[:recipient]>',
      'send each result there; Telegram and Signal need the recipient',
    )
    .addHelpText(
      'after',
      formatExamples(
        'schedules add report --cron "0 9 * * *" --timezone Europe/Paris --message "What changed?"',
      ),
    )
    .action(addSchedule);

  addScheduleCommand('history', 'show its runs, skips and misses, newest first')
    .option('--limit <count>', 'how many to show', parseCount, 20)
    .action(showHistory);
  addScheduleCommand('run', 'run it now').action(runSchedule);
  for (const [verb, description] of [
    ['pause', 'stop it from starting runs'],
    ['resume', 'let it start runs again'],
  ] as const) {
    addScheduleCommand(verb, description).action(async (id: string, options: ClientOptions) =>
      printReply(
        options,
        await connect(options).call(`POST /api/schedules/:id/${verb}`, { id }),
        formatSummary,
      ),
    );
  }
  addScheduleCommand('delete', 'delete it and its history; active runs continue').action(
    async (id: string, options: ClientOptions) =>
      printReply(
        options,
        await connect(options).call('DELETE /api/schedules/:id', { id }),
        () => `Deleted ${id}.`,
      ),
  );
}
