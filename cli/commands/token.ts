import { type Command, Option } from 'commander';
import type { Role } from '../../runtime/tree/caller.ts';
import type { TokenView } from '../../runtime/extensions/tokens/views.ts';
import { collectPages, connect } from '../connection.ts';
import { formatCost, formatDateTime, formatTable } from '../format.ts';
import { addClientCommand, type ClientOptions, formatExamples, parseDollars } from '../options.ts';
import { printNotice, printReply } from '../terminal.ts';

interface CreateTokenOptions extends ClientOptions {
  role: Role;
  agents?: string[];
  workflows?: string[];
  budget?: number;
  jobBudget?: number;
}

const parseNames = (text: string, previous: string[] = []) => [
  ...previous,
  ...text.split(',').flatMap((name) => name.trim() || []),
];

function formatLimits({
  agents,
  workflows,
  daily_budget_usd: daily,
  job_budget_usd: job,
}: TokenView): string {
  const budgets = [
    daily !== undefined && `${formatCost(daily)} a day`,
    job !== undefined && `${formatCost(job)} a job`,
  ];
  return [agents?.join(', '), workflows?.length && `workflows ${workflows.join(', ')}`, ...budgets]
    .filter(Boolean)
    .join('; ');
}

async function createToken(name: string, options: CreateTokenOptions): Promise<void> {
  const { role, agents, workflows, budget: daily_budget_usd, jobBudget: job_budget_usd } = options;
  if (role === 'client' && !agents?.length && !workflows?.length)
    throw new Error(
      'A client token needs --agents or --workflows. For another kind, pass --role viewer or --role operator.',
    );
  const created = await connect(options).call('POST /api/tokens', {
    body: { name, role, agents, workflows, daily_budget_usd, job_budget_usd },
  });
  const limits = role === 'client' ? ` (${formatLimits(created)})` : '';
  if (!options.json)
    printNotice(`Created the ${role} token "${created.name}"${limits}. It is shown only once:`);
  printReply(options, created, ({ token }) => token);
}

const toCells = (token: TokenView) => [
  token.name,
  token.role,
  token.revoked_at_unix_ms ? 'revoked' : 'active',
  token.used_at_unix_ms ? formatDateTime(token.used_at_unix_ms) : 'never',
  String(token.live ?? '-'),
  token.usd_today === undefined ? '-' : formatCost(token.usd_today),
  formatLimits(token),
];

async function listTokens(options: ClientOptions): Promise<void> {
  const tokens = await collectPages(connect(options).pages('GET /api/tokens'), (page) => page.tokens);
  printReply(options, { tokens, total: tokens.length }, ({ total }) =>
    total === 0
      ? 'There are no named tokens. "troupe token create" creates one.'
      : formatTable([
          ['NAME', 'ROLE', 'STATE', 'LAST USED', 'LIVE', 'TODAY', 'LIMITS'],
          ...tokens.map(toCells),
        ]),
  );
}

async function revokeToken(id: string, options: ClientOptions & { kill?: boolean }): Promise<void> {
  const { kill } = options;
  const revoked = await connect(options).call('POST /api/tokens/:id/revoke', { id, query: { kill } });
  printReply(options, revoked, ({ name, role, live, targets }) => {
    const summary = `Revoked "${name}".`;
    if (role === 'viewer') return summary;
    if (role === 'operator')
      return `${summary} The work, schedules and tokens that it made belong to all operators, and remain.`;
    if (targets.length > 0)
      return `${summary}\n${formatTable(targets.map((item) => [item.id, item.kind, item.outcome, item.name]))}`;
    return live
      ? `${summary} ${live} of its work items are still live. "troupe token revoke ${name} --kill" ends them.`
      : `${summary} It has no live work.`;
  });
  if (revoked.targets.some(({ outcome }) => outcome !== 'killed'))
    throw new Error(
      'Some of its work was not verified as terminated. "troupe tasks list" shows what remains.',
    );
}

export function register(program: Command): void {
  const token = program
    .command('token')
    .description('create, list and revoke API tokens')
    .addHelpText('after', formatExamples('token create ci --agents main', 'token list', 'token revoke ci'));

  addClientCommand(token, 'create')
    .description('create a token, and print it once')
    .argument('<name>', "the token's name, which cannot be reused")
    .addOption(
      new Option('--role <role>', 'what it may do')
        .choices(['client', 'viewer', 'operator'])
        .default('client'),
    )
    .option('--agents <names>', 'the agents that a client may use, with commas between', parseNames)
    .option('--workflows <names>', 'the workflows that a client may start, with commas between', parseNames)
    .option('--budget <usd>', 'what a client may spend in a day (default: limits.budget_usd)', parseDollars)
    .option('--job-budget <usd>', 'what a client may spend on one job', parseDollars)
    .addHelpText(
      'after',
      formatExamples(
        'token create ci --agents main,reviewer --budget 10',
        'token create grafana --role viewer',
      ),
    )
    .action(createToken);

  addClientCommand(token, 'list', { isDefault: true })
    .description('list the tokens, with their use today')
    .addHelpText('after', formatExamples('token list'))
    .action(listTokens);

  addClientCommand(token, 'revoke')
    .description('revoke a token, and close its connections and console sign-ins')
    .argument('<name>', "the token's name")
    .option('--kill', 'also kill the work that a client token started')
    .addHelpText('after', formatExamples('token revoke ci', 'token revoke ci --kill'))
    .action(revokeToken);
}
