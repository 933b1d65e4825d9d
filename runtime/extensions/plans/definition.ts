import { realpath, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../../operations/context.ts';
import { openGit } from '../../os/git/git.ts';
import { openRepository, type Repository } from '../../os/git/repository.ts';
import type { Plan, Task } from './input/plan.ts';
import { choosePlanBranch } from './plan-branch.ts';
import type { PlanDefinition } from './record.ts';

type PlanBranches = PlanDefinition['branches'];

async function chooseBranches(repos: Plan['repos'], batchId: string): Promise<PlanBranches> {
  const branches: PlanBranches = {};
  for (const [id, path] of Object.entries(repos)) {
    const repo = await openRepository(path);
    const duplicateId = Object.keys(branches).find((other) => branches[other]?.repo.gitDir === repo.gitDir);
    if (duplicateId)
      throw new Refusal(
        'invalid',
        `The repositories ${duplicateId} and ${id} are the same repository, ${repo.root}. List it once.`,
      );
    branches[id] = await choosePlanBranch(repo, batchId);
  }
  return branches;
}

/**
 * Lists the directories of committed packets. Omits a packet whose STATUS.md has uncommitted changes,
 * because the user's `git merge` would reject a branch that changes that file.
 */
async function listCommittedPackets({ root, head }: Repository): Promise<Set<string>> {
  const git = openGit(root);
  const toDirectories = (files: string[]) => new Set(files.map((file) => dirname(join(root, file))));
  const committed = await git.list('ls-tree', '-r', '-z', '--name-only', head);
  const changed = await git.list('status', '-z', '--no-renames', '-uall', '--', ':(glob,icase)**/STATUS.md');
  return toDirectories(committed.filter((file) => /(^|\/)PROMPT\.md$/i.test(file))).difference(
    toDirectories(changed.map((entry) => entry.slice('XY '.length))),
  );
}

async function resolvePacketHomes(tasks: Task[], branches: PlanBranches): Promise<Task[]> {
  if (!tasks.some(({ packet }) => packet)) return tasks;
  const homes = new Map<string, string>();
  for (const [id, { repo }] of Object.entries(branches))
    for (const directory of await listCommittedPackets(repo)) homes.set(directory, id);
  return Promise.all(
    tasks.map(async (task) => {
      if (!task.packet) return task;
      const directory = await realpath(task.packet.folder);
      return { ...task, packet: { ...task.packet, folder: directory, home: homes.get(directory) ?? null } };
    }),
  );
}

/** Worktrees go in a sibling of the data directory, because tools cannot access the data directory. */
async function resolveWorkDirectory(
  { dataDir, settings }: OperationContext,
  { repos, source }: Plan,
  batchId: string,
): Promise<string> {
  if (Object.keys(repos).length > 0) return join(`${await realpath(dataDir)}-worktrees`, batchId);
  return realpath((await stat(source)).isDirectory() ? settings.workspace : dirname(source));
}

/** Resolves the branches and directories of `plan`. Paths become real paths, as in git. Read-only. */
export async function createDefinition(
  runtime: OperationContext,
  plan: Plan & { agent: string },
  batchId: string,
): Promise<PlanDefinition> {
  const repos: Plan['repos'] = {};
  for (const [id, path] of Object.entries(plan.repos)) repos[id] = await realpath(path);
  const branches = await chooseBranches(repos, batchId);
  const tasks = await resolvePacketHomes(plan.tasks, branches);
  return { ...plan, repos, branches, tasks, folder: await resolveWorkDirectory(runtime, plan, batchId) };
}
