import type { Command } from 'commander';
import type { Job } from '../../runtime/operations/queries/jobs.ts';
import { connectAndResolve } from '../address.ts';
import { collectPages, connect } from '../connection.ts';
import { formatCost, formatDateTime, formatDuration, formatTable } from '../format.ts';
import { assertAllKilled } from '../render/kill-report.ts';
import {
  addClientCommand,
  type ClientOptions,
  formatExamples,
  parseCount,
  parseDollars,
} from '../options.ts';
import { formatId } from '../render/task-table.ts';
import { printNotice, printReply } from '../terminal.ts';

const JOB_ID_HELP = 'a job id, a unique prefix of one, or its w number';
/** Applies only to the table. JSON output is unlimited by default, so that a script misses no job. */
const MAX_TABLE_ROWS = 100;

function renderJobs({ jobs, total }: { jobs: Job[]; total: number }): string {
  if (jobs.length === 0) return 'No jobs. Without --history, a job is listed for an hour after it ends.';
  const rows = jobs.map((job) => [
    formatId(job.job_id),
    job.work_id,
    job.status,
    formatDuration(job.elapsed_ms),
    formatCost(job.cost_usd),
    job.label,
  ]);
  const count = jobs.length < total ? `${jobs.length} of ${total}` : total;
  return `Jobs (${count}):\n${formatTable([['JOB', 'WORK', 'STATUS', 'ELAPSED', 'COST', 'LABEL'], ...rows])}`;
}

function getOutcomeText({ result, error = '' }: Job): string {
  if (!result) return error;
  if ('content' in result) return result.content.map(({ text }) => text).join('\n');
  return 'reply' in result ? result.reply : result.response;
}

const renderJob = (job: Job) =>
  `${formatTable([
    ['Job', `${job.job_id} (${job.work_id})`],
    ['Label', job.label],
    ['Status', job.exit_class ? `${job.status} (${job.exit_class})` : job.status],
    ['Attempt', String(job.attempt)],
    ['Submitted', formatDateTime(job.submitted_at_unix_ms)],
    ['Elapsed', formatDuration(job.elapsed_ms)],
    ['Cost', formatCost(job.cost_usd)],
  ])}\n\n${getOutcomeText(job)}`.trimEnd();

async function listJobs(options: ClientOptions & { history?: boolean; limit?: number }): Promise<void> {
  const { history, limit = options.json ? undefined : MAX_TABLE_ROWS } = options;
  let total = 0;
  const pages = connect(options).pages('GET /api/jobs', { query: { history, limit } });
  const jobs = await collectPages(
    pages,
    (page) => {
      total = page.total;
      return page.jobs;
    },
    limit,
  );
  printReply(options, { jobs, total }, renderJobs);
  if (limit !== options.limit && total > MAX_TABLE_ROWS)
    printNotice(`These are the newest. --limit ${total} lists all, and "troupe tasks" all that is running.`);
}

async function showJob(address: string, options: ClientOptions): Promise<void> {
  const { client, id } = await connectAndResolve(address, options);
  printReply(options, await client.call('GET /api/jobs/:id', { id }), renderJob);
}

async function cancelJob(address: string, options: ClientOptions): Promise<void> {
  const { client, id } = await connectAndResolve(address, options);
  const cancelled = await client.call('POST /api/jobs/:id/cancel', { id });
  const targets = cancelled.targets.map((target) => target.split(':'));
  printReply(options, cancelled, () =>
    targets.length === 0 ? 'Nothing of that job was running.' : formatTable(targets),
  );
  assertAllKilled(targets.map(([, outcome]) => outcome));
}

async function retryJob(address: string, options: ClientOptions & { topUp?: number }): Promise<void> {
  const { client, id } = await connectAndResolve(address, options);
  const retried = await client.call('POST /api/jobs/:id/retry', { id, body: { top_up_usd: options.topUp } });
  printReply(
    options,
    retried,
    ({ work_id, attempt }) => `Started attempt ${attempt}. Watch it with "troupe logs ${work_id} --follow".`,
  );
}

export function register(program: Command): void {
  const jobs = program
    .command('jobs')
    .description('list, read, cancel and retry jobs')
    .addHelpText('after', formatExamples('jobs', 'jobs show 8c28', 'jobs retry w42'));

  addClientCommand(jobs, 'list', { isDefault: true })
    .description('list running jobs and those that ended in the last hour, newest first')
    .option('--history', 'include older jobs')
    .option(
      '--limit <count>',
      `list at most this many (default: ${MAX_TABLE_ROWS}, or all with --json)`,
      parseCount,
    )
    .addHelpText('after', formatExamples('jobs list --history --limit 20'))
    .action(listJobs);

  addClientCommand(jobs, 'show')
    .description("print a job's status, cost and whole result")
    .argument('<id>', JOB_ID_HELP)
    .addHelpText('after', formatExamples('jobs show 8c28', 'jobs show w42 --json | jq .result'))
    .action(showJob);

  addClientCommand(jobs, 'cancel')
    .description('end a job and everything that it started')
    .argument('<id>', JOB_ID_HELP)
    .addHelpText('after', formatExamples('jobs cancel 8c28'))
    .action(cancelJob);

  addClientCommand(jobs, 'retry')
    .description('carry a failed job or run on from its transcript')
    .argument('<id>', JOB_ID_HELP)
    .option('--top-up <usd>', 'add this much to its budget first', parseDollars)
    .addHelpText('after', formatExamples('jobs retry 8c28', 'jobs retry w42 --top-up 5'))
    .action(retryJob);
}
