import { Refusal } from '../../lib/refusal.ts';
import { findRecord } from '../../operations/commands/address.ts';
import { loadWork } from '../../operations/history/queries.ts';
import type { Caller } from '../../tree/caller.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { Checkpoints } from './checkpoints.ts';
import { type FileChange, isSameState } from './file-state.ts';
import type { StoredChange, StoredStep } from './tables.ts';

/** Consecutive changes to one file, with no change by anyone else between them. */
export interface NetChange extends FileChange {
  workspace: string;
  changeIds: number[];
  /** True if work outside the change set, or a person, could have made part of it. */
  isShared: boolean;
}

/** What a work item and its descendants have changed. */
export interface ChangeSet {
  record: WorkRecord;
  steps: StoredStep[];
  changes: StoredChange[];
}

export async function loadChangeSet(
  checkpoints: Checkpoints,
  caller: Caller,
  address: string,
): Promise<ChangeSet> {
  const { runtime, tables } = checkpoints;
  const record = await loadWork(runtime, caller, address);
  if (!findRecord(runtime, record.id))
    throw new Refusal('unknown', `w${record.id} has been archived, which deleted its checkpoints.`);
  if (record.kind === 'process')
    throw new Refusal('invalid', `w${record.id} is a process. Its changes belong to w${record.parent}.`);
  await checkpoints.refresh(record.id);
  const steps = tables
    .listSteps('root = ?', record.root)
    .filter(({ lineage }) => lineage.includes(record.id));
  return { record, steps, changes: tables.listChanges(steps) };
}

/** Combines the changes that are not undone. Returns the net changes of each file, oldest first, by path. */
export function combineChanges({ steps, changes }: ChangeSet): NetChange[][] {
  const workspaces = new Map(steps.map(({ id, workspace }) => [id, workspace]));
  const byFile = new Map<string, NetChange[]>();
  for (const rows of Map.groupBy(changes, ({ id }) => id).values()) {
    const { id, step, path, before, after, stepCount, isUncertain, isUndone } = rows[0] as StoredChange;
    if (isUndone) continue;
    const workspace = workspaces.get(step) as string;
    const isShared = isUncertain || rows.length < stepCount;
    const history = byFile.getOrInsert(`${workspace}\0${path}`, []);
    const last = history.at(-1);
    // The second case is a change that was recorded again after a crash.
    if (last && (isSameState(last.after, before) || isSameState(last.after, after))) {
      last.after = after;
      last.isShared ||= isShared;
      last.changeIds.push(id);
    } else history.push({ workspace, path, before, after, changeIds: [id], isShared });
  }
  return [...byFile]
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([, history]) => history.filter(({ before, after }) => !isSameState(before, after)))
    .filter((history) => history.length > 0);
}

/** Describes the steps whose changes are missing from `steps`, once for each cause. */
export function listWarnings({ steps }: ChangeSet): string[] {
  const failed = steps.filter(({ error }) => error !== null);
  return Array.from(
    Map.groupBy(failed, ({ error }) => error),
    ([error, group]) => {
      const ids = group.slice(0, 5).map(({ lineage }) => `w${lineage[0]}`);
      return `The changes of ${ids.join(', ')}${group.length > ids.length ? ' and others' : ''} are not recorded. ${error}`;
    },
  );
}
