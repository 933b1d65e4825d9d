import { readFileSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { RunRequest } from '../../runtime/work/agent/spawn.ts';
import { findGitRoot } from '../../runtime/os/git/root.ts';
import { connect } from '../connection.ts';
import {
  addClientCommand,
  type ClientOptions,
  formatExamples,
  parseDollars,
  parseSeconds,
} from '../options.ts';
import { reportStartedRun } from '../started-run.ts';
import { printNotice } from '../terminal.ts';
import { addWorkspaceOptions, toWorkspaceFields, type WorkspaceOptions } from '../workspace-options.ts';

interface RunOptions extends ClientOptions, WorkspaceOptions, Pick<RunRequest, 'agent' | 'model' | 'mode'> {
  detach?: boolean;
  budget?: number;
  onBudget?: RunRequest['on_budget'];
  timeout?: number;
  outputSchema?: RunRequest['output_schema'];
}

function readOutputSchema(file: string): RunRequest['output_schema'] {
  try {
    // TextDecoder drops a byte order mark.
    return JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file)));
  } catch (error) {
    throw new InvalidArgumentError(`It must be a JSON file in UTF-8: ${(error as Error).message}`);
  }
}

async function readStdin(): Promise<string> {
  return (await import('node:stream/consumers')).text(process.stdin);
}

async function reportWorktree(options: ClientOptions, id: string): Promise<void> {
  const { worktree } = await connect(options).call('GET /api/runs/:id', { id });
  if (worktree?.error) printNotice(`Its changes are uncommitted, in ${worktree.path}: ${worktree.error}`);
  else if (worktree?.commit)
    printNotice(
      `Its changes are on ${worktree.branch}. Review them with "git diff HEAD...${worktree.branch}".`,
    );
  else printNotice('It changed no files.');
}

async function startRun(task: string, options: RunOptions): Promise<void> {
  const { agent, model, mode, budget: budget_usd, onBudget: on_budget, timeout: timeout_seconds } = options;
  const location = toWorkspaceFields(options);
  const started = await connect(options).call('POST /api/runs', {
    body: {
      task: task === '-' ? await readStdin() : task,
      agent,
      model,
      mode,
      budget_usd,
      on_budget,
      timeout_seconds,
      output_schema: options.outputSchema,
      ...location,
    },
  });
  const isAttended = !options.detach && !options.json;
  if (isAttended && !location.workspace && process.stderr.isTTY && findGitRoot(process.cwd()))
    printNotice("The run works in the agent's workspace. To work in this directory, add -C .");
  await reportStartedRun(options, started);
  if (isAttended && options.worktree) await reportWorktree(options, started.work_id);
}

export function register(program: Command): void {
  addWorkspaceOptions(addClientCommand(program, 'run'))
    .summary('give an agent a task, and print its result')
    .description(
      'Give an agent a task. Progress goes to stderr and the result to stdout. Ctrl-C leaves the run going.',
    )
    .argument('<task>', 'what to do; - reads it from stdin')
    .option('-d, --detach', 'print the run id and return at once')
    .option('--agent <name>', "a configured agent (default: the config's default_agent)")
    .option('--model <provider/model>', "a model in place of the agent's own")
    .option('--mode <mode>', 'where it runs: task (in the daemon), process or remote')
    .option('--budget <usd>', 'the most that the run and its descendants may spend', parseDollars)
    .addOption(new Option('--on-budget <action>', 'what to do when that is spent').choices(['fail', 'park']))
    .option('--timeout <time>', 'stop the run after this long, such as 90s or 15m', parseSeconds)
    .option('--output-schema <file>', 'a JSON Schema that the result must satisfy', readOutputSchema)
    .addHelpText(
      'after',
      formatExamples(
        'run "Find the flaky test" --budget 2 --timeout 15m',
        'run -C . --worktree "Fix the failing test"',
        'run --detach --agent reviewer --mode process "Review the last commit"',
        'run "List the open bugs" --output-schema bugs.schema.json > bugs.json',
        'run - < task.md > answer.md',
      ),
    )
    .action(startRun);
}
