import { hash } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { isAgent } from './agent/record.ts';
import type { Work } from '../tree/work.ts';
import type { WorkWithContext } from './types.ts';

/** Keyed by a job's root. */
const sessionOwners = new WeakMap<Work, string | null>();

/**
 * The owner whose files and memories `work` uses, or null for the operator. A conversation's owner reads all
 * its tool results, so a turn that an operator takes in it has that owner too.
 */
export function getDataOwner({ root, runtime }: WorkWithContext): string | null {
  const { record } = root;
  if (record.owner !== null || !isAgent(record) || !record.spec.session) return record.owner;
  return sessionOwners.getOrInsertComputed(root, () => {
    const [session] = runtime.sessions.selectWhere('id = ?', record.spec.thread);
    return session?.owner ?? null;
  });
}

const USER_SEPARATOR = '/user:';

/** Whose files and memories `work` uses: its data owner, or one end user of that owner. Null for the operator. */
export function getDataScope(work: WorkWithContext): string | null {
  const owner = getDataOwner(work);
  const { user } = work.root.record;
  return user === undefined ? owner : `${owner ?? 'operator'}${USER_SEPARATOR}${user}`;
}

/** Whether `scope` is `owner` or one of its end users. */
export const ownsDataScope = (owner: string, scope: string): boolean =>
  scope === owner || scope.startsWith(owner + USER_SEPARATOR);

/** The `workspace` key of the nearest agent, at or above `work`, that has one. */
function findSharedWorkspace(work: Work): string | undefined {
  for (const { record, settings } of work.getLineage()) {
    const directory = isAgent(record) && settings.agents.get(record.spec.agent)?.workspace;
    if (directory) return directory;
  }
  return undefined;
}

/** The owner whose private workspace `work` uses. Undefined if it uses a configured or assigned one. */
export function getWorkspaceOwner(work: WorkWithContext): string | undefined {
  const owner = getDataScope(work);
  if (owner === null || (isAgent(work.record) && work.record.spec.workspace)) return undefined;
  return findSharedWorkspace(work) ? undefined : owner;
}

/**
 * Returns the private workspace of `owner`, which it creates if needed. It lies in the data directory, which
 * file tools and the sandbox hide from every other workspace.
 */
export function openOwnerWorkspace(dataDir: string, owner: string): string {
  // The hash separates owners that differ only in letter case, or in characters that are replaced.
  const name = `${owner.replace(/\W/g, '-').slice(0, 80)}-${hash('sha256', owner).slice(0, 16)}`;
  const directory = join(dataDir, 'workspaces', name);
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  return directory;
}

/** The directory, on the daemon's machine, in which the tools of `work` run. */
export function resolveWorkspace(work: WorkWithContext): string {
  const { record, runtime, settings } = work;
  const owner = getWorkspaceOwner(work);
  if (owner !== undefined) return openOwnerWorkspace(runtime.dataDir, owner);
  const assigned = isAgent(record) ? record.spec.workspace : undefined;
  return assigned ?? findSharedWorkspace(work) ?? settings.workspace;
}
