import { resolve } from 'node:path';
import type { Command } from 'commander';

export interface WorkspaceOptions {
  directory?: string;
  worktree?: boolean;
}

export const addWorkspaceOptions = (command: Command): Command =>
  command
    .option('-C, --directory <dir>', "work in this directory, in place of the agent's workspace")
    .option('--worktree', "work on a new branch, in a git worktree of -C's repository (default: this one)");

/** The fields of a request that starts a run or a session. */
export function toWorkspaceFields({ directory, worktree }: WorkspaceOptions) {
  const path = directory ?? (worktree ? '.' : undefined);
  return {
    workspace: path === undefined ? undefined : resolve(path),
    isolation: worktree ? ('worktree' as const) : undefined,
  };
}
