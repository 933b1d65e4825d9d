import { parse } from 'smol-toml';
import { z } from 'zod';
import { toSyntaxProblem } from '../../../config/config-error.ts';
import { describeIssue, toConfigIssues } from '../../../config/validation.ts';
import { formatPath, type KeyPath, createKeyLocator } from '../../../config/key-locator.ts';
import { Labels, Mode } from '../../../config/schema.ts';
import { NonBlankText } from '../../../lib/parse.ts';
import { SandboxPolicy } from '../../../os/processes/config.ts';
import { toHeadline } from '../../../lib/text.ts';
import { parseOutline, parseSteps } from './outline.ts';
import { createTask, type PlanProblem, type Task } from './plan.ts';

const StringList = z.array(NonBlankText).default([]);
const BudgetUsd = z.number().nonnegative().optional();

const TaskTable = z
  .strictObject({
    id: NonBlankText,
    title: NonBlankText.optional(),
    prompt: NonBlankText.optional(),
    command: NonBlankText.optional(),
    depends_on: StringList,
    files: StringList,
    repo: NonBlankText.optional(),
    agent: NonBlankText.optional(),
    review: z.int().min(0).max(3).default(0),
    mode: Mode.optional(),
    timeout_seconds: z.number().positive().max(2_000_000).optional(),
    budget_usd: BudgetUsd,
    labels: Labels.optional(),
  })
  .refine(
    ({ prompt, command }) => (prompt === undefined) !== (command === undefined),
    'must have either a prompt or a command',
  )
  .refine(
    ({ command, mode, labels }) => command === undefined || (mode !== 'remote' && !labels),
    'has a command, which runs beside the daemon. Only a task with a prompt can be remote or have labels',
  )
  .refine(
    ({ command, review }) => command === undefined || review === 0,
    'has a command, which is never reviewed. Check its work with verify',
  );

export const PlanTable = z.strictObject({
  name: NonBlankText.optional(),
  lanes: z.int().min(1).max(256).default(3),
  agent: NonBlankText.optional(),
  reviewer: NonBlankText.optional(),
  supervisor: NonBlankText.optional(),
  verify: NonBlankText.optional(),
  sandbox: z.union([z.boolean(), SandboxPolicy], 'must be true, false or a table').optional(),
  repo: NonBlankText.optional(),
  repos: z.record(z.string(), NonBlankText).default({}),
  budget_usd: BudgetUsd,
  packets: NonBlankText.optional(),
  tasks: z.array(TaskTable).default([]),
});
export type PlanTable = z.infer<typeof PlanTable>;

function toTask(table: z.infer<typeof TaskTable>, origin: string): Task {
  const { id, prompt, command = '', files, review } = table;
  return createTask({
    id,
    title: table.title ?? toHeadline(prompt?.replace(/^[\s#]+/, '').split('\n')[0] || prompt || command),
    origin,
    work: prompt === undefined ? { kind: 'shell', command } : { kind: 'agent', prompt },
    dependsOn: table.depends_on,
    files,
    review,
    steps: prompt === undefined ? [] : parseSteps(parseOutline(prompt)),
    repo: table.repo ?? null,
    agent: table.agent ?? null,
    mode: table.mode ?? null,
    timeoutSeconds: table.timeout_seconds ?? null,
    budgetUsd: table.budget_usd ?? null,
    labels: table.labels ?? null,
  });
}

/** Returns the file's table and tasks. If it is invalid, appends to `problems` and returns null. */
export function parsePlanToml(source: string, file: string, problems: PlanProblem[]) {
  const text = source.replaceAll('\r\n', '\n');
  const formatOrigin = (line: number | null) => (line === null ? file : `${file}:${line}`);
  let document: unknown;
  try {
    document = parse(text);
  } catch (error) {
    const { line, message } = toSyntaxProblem(error, text);
    problems.push({ origin: formatOrigin(line), message });
    return null;
  }
  const findLine = createKeyLocator(text);
  const getOrigin = (...path: KeyPath) => formatOrigin(findLine(path));
  const { data: table, error } = PlanTable.safeParse(document, { error: describeIssue });
  for (const { path, cause } of error?.issues.flatMap(toConfigIssues) ?? []) {
    problems.push({ origin: getOrigin(...path), message: `${formatPath(path)} ${cause}.` });
  }
  if (!table) return null;
  return { table, tasks: table.tasks.map((task, index) => toTask(task, getOrigin('tasks', index))) };
}
