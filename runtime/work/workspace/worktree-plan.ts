import { realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { z } from 'zod';
import { Refusal } from '../../lib/refusal.ts';
import { containsPath } from '../../os/files/workspace.ts';
import { toBranchRef } from '../../os/git/git.ts';
import { findGitRoot } from '../../os/git/root.ts';
import type { Work, WorkTypes } from '../../tree/work.ts';
import type { WorktreeSpec } from '../agent/record.ts';

export const Isolation = z
  .enum(['worktree'])
  .describe(
    'worktree: it works in its own git worktree, from the last commit, and its changes are committed to a new branch.',
  );
export type Isolation = z.infer<typeof Isolation>;

/** A sibling of the data directory, because tools cannot access the data directory. */
export const getWorktreesDirectory = (dataDir: string): string => `${realpathSync.native(dataDir)}-worktrees`;

/** The agents above `work`, nearest first. */
export const listAncestorAgents = ({ parent }: Work): WorkTypes['agent'][] =>
  parent?.getLineage().filter((work) => work.is('agent')) ?? [];

const createRefusal = (cause: string) => new Refusal('invalid', `isolation "worktree" ${cause}.`);

/** The checkout that a new worktree of `source` is linked to, and the revision that it starts from. */
function findOrigin(agent: WorkTypes['agent'], source: string): Omit<WorktreeSpec, 'branch'> {
  const ancestors = listAncestorAgents(agent);
  const enclosing = ancestors.find(({ record }) => record.spec.worktree)?.record.spec.worktree;
  if (enclosing) return { ...enclosing, start: toBranchRef(enclosing.branch) };
  if (containsPath(realpathSync.native(agent.runtime.dataDir), source))
    throw createRefusal('cannot be used in a private workspace. Use an agent that has a workspace key');
  const root = findGitRoot(source);
  if (!root) throw createRefusal(`needs a git repository, and the workspace ${source} is not in one`);
  // A worktree exposes the whole repository.
  if (root !== source && (ancestors.length > 0 || agent.root.record.caller))
    throw createRefusal(`needs an operator's request here: the workspace is only a part of the repository`);
  return { path: root, root, start: 'HEAD' };
}

/** The identity in a worktree's name. `ref` keeps branches apart across data directories. */
function createWorktreeName({ id, record, runtime }: WorkTypes['agent']): string {
  const [session] = record.spec.session ? runtime.sessions.selectWhere('id = ?', record.spec.thread) : [];
  return session ? `session-${session.id}-${session.ref.slice(0, 8)}` : `w${id}-${record.ref?.slice(0, 8)}`;
}

/** The id of the run or session that the worktree `name` belongs to. NaN for any other name. */
export const parseWorktreeOwnerId = (name: string): number =>
  Number(/^(?:w|session-)(\d+)-[\da-f]{8}$/.exec(name)?.[1]);

/** Points the spec of a new `agent` to a worktree, which is created when the agent starts. */
export function assignWorktree(agent: WorkTypes['agent']): void {
  const { spec } = agent.record;
  if (spec.mode === 'remote')
    throw createRefusal(`is on the daemon's machine, so the mode cannot be "remote"`);
  const source = realpathSync.native(agent.workspace);
  const origin = findOrigin(agent, source);
  const name = createWorktreeName(agent);
  const path = join(getWorktreesDirectory(agent.runtime.dataDir), name);
  spec.worktree = { ...origin, path, branch: `troupe/${name}` };
  spec.workspace = join(path, relative(origin.path, source));
  if (spec.workspace !== path) spec.readable = [path];
}
