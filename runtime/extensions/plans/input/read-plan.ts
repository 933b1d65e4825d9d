import { readdir } from 'node:fs/promises';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { resolveUserPath, tryStat } from '../../../lib/paths.ts';
import { validateId, linkTasks } from './link.ts';
import { readPackets } from './packets.ts';
import { parsePlanToml, PlanTable } from './plan-toml.ts';
import { DEFAULT_REPO, createIdLookup, type Plan, type PlanProblem } from './plan.ts';
import { readSource } from './source-file.ts';

const PLAN_FILE = /^plan\.toml$/i;

async function readTable(path: string, problems: PlanProblem[]) {
  const directory = /^prompt\.md$/i.test(basename(path)) ? dirname(path) : path;
  const isDirectory = (await tryStat(directory))?.isDirectory();
  const planFile = (await readdir(directory).catch(() => [])).findLast((name) => PLAN_FILE.test(name));
  if (isDirectory && !planFile)
    return { source: directory, base: directory, table: PlanTable.parse({ packets: directory }), tasks: [] };
  const source = planFile ? join(directory, planFile) : path;
  const base = dirname(source);
  const text = await readSource(source, problems);
  const parsed = text === null ? null : parsePlanToml(text, source, problems);
  return { source, base, table: PlanTable.parse({}), tasks: [], ...parsed };
}

async function readRepos(table: PlanTable, base: string, addProblem: (message: string) => void) {
  const entries = Object.entries(table.repos);
  const isId = entries.some(([id]) => id.toLowerCase() === table.repo?.toLowerCase());
  if (table.repo && !isId) entries.push([DEFAULT_REPO, table.repo]);
  const repos = entries.map(([id, path]) => ({ id, path: resolveUserPath(base, path) }));
  const findRepo = createIdLookup(repos, ({ id }) => id);
  for (const repo of repos) {
    const idError = validateId(repo.id);
    if (idError) addProblem(`The repository id ${idError}`);
    if (findRepo(repo.id) !== repo) addProblem(`The repository id ${repo.id} is used twice.`);
    if (!(await tryStat(repo.path))?.isDirectory())
      addProblem(`The repository ${repo.id} is at ${repo.path}, which is not a directory.`);
  }

  const main =
    findRepo(table.repo ?? DEFAULT_REPO) ??
    findRepo(DEFAULT_REPO) ??
    (repos.length === 1 ? repos[0] : undefined);
  const packets = table.packets && resolveUserPath(base, table.packets) + sep;
  const [packetRepo] = repos
    .filter(({ path }) => packets?.startsWith(path + sep))
    .sort((a, b) => b.path.length - a.path.length);
  return {
    repos: Object.fromEntries(repos.map(({ id, path }) => [id, path])),
    repo: (main ?? packetRepo)?.id ?? null,
  };
}

/**
 * Reads a plan.toml or a directory of task packets. Invalid input does not throw: it yields a partial `plan`
 * and `problems`, and the plan must not run. The path `repo` overrides the plan's own `repo`.
 */
export async function readPlan(
  path: string,
  { repo }: { repo?: string } = {},
): Promise<{ plan: Plan; problems: PlanProblem[] }> {
  const problems: PlanProblem[] = [];
  const { source, base, table, tasks } = await readTable(resolve(path), problems);
  const addProblem = (message: string) => void problems.push({ origin: source, message });
  if (problems.length + tasks.length === 0 && !table.packets)
    addProblem('The plan has no tasks. Add [[tasks]] or packets.');
  const packets = table.packets
    ? await readPackets(resolveUserPath(base, table.packets))
    : { tasks: [], problems: [] };
  const plan: Plan = {
    name: table.name ?? (PLAN_FILE.test(basename(source)) ? basename(base) : basename(source, '.toml')),
    source,
    lanes: table.lanes,
    agent: table.agent ?? null,
    reviewer: table.reviewer ?? null,
    supervisor: table.supervisor ?? null,
    verify: table.verify ?? null,
    sandbox: table.sandbox,
    ...(await readRepos(repo ? { ...table, repo: resolve(repo) } : table, base, addProblem)),
    budgetUsd: table.budget_usd ?? null,
    tasks: [...packets.tasks, ...tasks],
  };
  const linked = linkTasks(plan);
  return {
    plan: { ...plan, tasks: linked.tasks },
    problems: [...problems, ...packets.problems, ...linked.problems],
  };
}
