import { readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { z } from 'zod';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import type { Caller } from '../../tree/caller.ts';
import { combineChanges, listWarnings, loadChangeSet, type NetChange } from './change-set.ts';
import type { Checkpoints } from './checkpoints.ts';
import { MB } from './config.ts';
import { isDirectory, isSameState, listAncestors, readStats } from './file-state.ts';
import { removePath, restoreDirectory, restoreFile } from './restore.ts';
import type { WorkspaceTracker } from './tracker.ts';

const READ_BATCH_BYTES = 32 * MB;
const MAX_NAMED_CONFLICTS = 50;

export const UndoRequest = z.object({
  skip_conflicts: z
    .boolean()
    .default(false)
    .describe('Restore the other files, and leave those in conflict.'),
  include_shared: z
    .boolean()
    .default(false)
    .describe(
      'For operators: also restore the files that other work, or a person, may have changed at the same time.',
    ),
});
type UndoRequest = z.infer<typeof UndoRequest>;

const FileRef = z.object({ workspace: z.string(), path: z.string() });
const Conflict = FileRef.extend({ reason: z.string() });
type Conflict = z.infer<typeof Conflict>;

export const UndoReport = z.object({
  restored: z.array(FileRef),
  skipped: z.array(Conflict),
  warnings: z.array(z.string()).describe('The steps whose changes are not recorded, and so were not undone.'),
});
export type UndoReport = z.infer<typeof UndoReport>;

const isFile = (state: NetChange['before']) => state !== null && !isDirectory(state);

/** The undo of the changes in one workspace. The caller holds the workspace's lock. */
class WorkspaceUndo {
  readonly conflicts: Conflict[] = [];
  readonly restored: UndoReport['restored'] = [];
  /** By path, so a directory comes before its contents. */
  readonly #changes = new Map<string, NetChange>();

  constructor(
    private readonly checkpoints: Checkpoints,
    readonly tracker: WorkspaceTracker,
    private readonly histories: NetChange[][],
  ) {}

  /** Sorts the files into those that can be restored and those in conflict. It writes nothing. */
  async check({ include_shared }: UndoRequest): Promise<void> {
    const changes = this.histories.flat();
    await this.tracker.capture(changes.map(({ path }) => path));
    const storedOids = await this.checkpoints.blobs.findStored(changes.map(({ before }) => before?.oid));
    const pathsInUse = new Set(this.tracker.openSteps.values().map(({ path }) => path));

    const findConflict = ({ path, before, after, isShared }: NetChange, history: NetChange[]) => {
      const current = this.#getCurrent(path);
      // An interrupted undo has restored it, or a person has.
      if (isSameState(current, before)) return undefined;
      if (!isFile(before) && !isFile(after))
        return before && isFile(current) ? 'someone else has changed it since' : undefined;
      if (isFile(before) && !storedOids.has(before?.oid)) return 'its earlier content is not stored';
      if (isFile(after) && !after?.oid)
        return 'it is too large or unreadable, so later changes cannot be ruled out';
      if (history.length > 1) return 'someone else changed it between two steps';
      if (!isSameState(current, after) || pathsInUse.has(path)) return 'someone else has changed it since';
      if (isShared && !include_shared) return 'other work, or a person, may have changed it at the same time';
      return undefined;
    };
    for (const history of this.histories) {
      const change = {
        ...(history[0] as NetChange),
        changeIds: history.flatMap(({ changeIds }) => changeIds),
      };
      const reason = findConflict(change, history);
      if (reason) this.#addConflict(change, reason);
      else this.#changes.set(change.path, change);
    }
    for (const change of this.#changes.values())
      if (isFile(change.before) && this.#isObstructed(change.path))
        this.#addConflict(change, "someone else's file is in its way");
  }

  /** Restores the files. One that cannot be written becomes a conflict. */
  async apply(): Promise<void> {
    const pending = [...this.#changes.values()].filter(
      ({ path, before, after }) =>
        !isSameState(this.#getCurrent(path), before) && isSameState(this.#getCurrent(path), after),
    );
    const removed = new Set<string>();
    for (const change of pending.toReversed()) {
      const current = this.#getCurrent(change.path);
      if (!current || (isFile(change.before) && isFile(current))) continue;
      await this.#tryWrite(change, (realPath) => removePath(realPath, current));
      removed.add(change.path);
    }
    for (const batch of splitBySize(pending)) {
      const contents = await this.checkpoints.blobs.read(batch.map(({ before }) => before?.oid));
      for (const change of batch) {
        const { path, before } = change;
        if (!before || !this.#changes.has(path)) continue;
        const ctimeMs = removed.has(path) ? undefined : this.#getCurrent(path)?.ctimeMs;
        await this.#tryWrite(change, (realPath) =>
          isDirectory(before)
            ? restoreDirectory(realPath, before)
            : restoreFile(realPath, before, contents.get(before.oid) as Buffer, ctimeMs),
        );
      }
    }
    for (const { workspace, path, before, after } of pending)
      if (this.#changes.has(path) && (isFile(before) || isFile(after)))
        this.restored.push({ workspace, path });
    // A directory stays recorded while a conflict in it does, so that a later undo can remove it.
    const unfinished = new Set(this.conflicts.flatMap(({ path }) => listAncestors(path)));
    const finished = this.#changes.values().filter(({ path }) => !unfinished.has(path));
    this.checkpoints.tables.markUndone(finished.flatMap(({ changeIds }) => changeIds).toArray());
    // Commands that are running in the workspace did not make these changes.
    await this.tracker.capture(
      pending.map(({ path }) => path),
      [],
    );
  }

  #getCurrent(path: string) {
    return this.tracker.snapshot.entries.get(path) ?? null;
  }

  /** True if a file that the undo does not remove is above `path`, or below it. */
  #isObstructed(path: string): boolean {
    const { workspace } = this.tracker.options;
    const remains = (other: string) => !this.#changes.has(other);
    if (listAncestors(path).some((ancestor) => isFile(this.#getCurrent(ancestor)) && remains(ancestor)))
      return true;
    if (!isDirectory(this.#getCurrent(path)) || !readStats(join(workspace, path))) return false;
    return readdirSync(join(workspace, path), { recursive: true, withFileTypes: true }).some((entry) =>
      remains(relative(workspace, join(entry.parentPath, entry.name))),
    );
  }

  async #tryWrite(change: NetChange, write: (realPath: string) => Promise<void>): Promise<void> {
    await write(join(change.workspace, change.path)).catch((error: unknown) =>
      this.#addConflict(change, getErrorMessage(error)),
    );
  }

  #addConflict({ workspace, path }: NetChange, reason: string): void {
    this.#changes.delete(path);
    this.conflicts.push({ workspace, path, reason });
  }
}

function* splitBySize(changes: NetChange[]): Generator<NetChange[]> {
  let batch: NetChange[] = [];
  let batchBytes = 0;
  for (const change of changes) {
    batch.push(change);
    batchBytes += change.before?.size ?? 0;
    if (batchBytes < READ_BATCH_BYTES) continue;
    yield batch;
    [batch, batchBytes] = [[], 0];
  }
  yield batch;
}

/** Every caller passes `trackers` in the order of their paths, so two callers cannot deadlock. */
const lockAll = <Result>(
  [first, ...rest]: WorkspaceTracker[],
  action: () => Promise<Result>,
): Promise<Result> => (first ? first.runExclusively(() => lockAll(rest, action)) : action());

function createConflictRefusal(id: number, conflicts: Conflict[]): Refusal {
  const named = conflicts.slice(0, MAX_NAMED_CONFLICTS);
  const lines = named.map(({ workspace, path, reason }) => `  ${join(workspace, path)}: ${reason}`);
  if (conflicts.length > named.length) lines.push(`  and ${conflicts.length - named.length} more`);
  const message = `Nothing was undone, because these files of w${id} cannot be restored:\n${lines.join('\n')}`;
  return new Refusal('conflict', message, { conflicts: conflicts.slice(0, 1000) });
}

/** Restores the files that an item and its descendants changed. Unless `skip_conflicts` is set, all or none. */
export async function undoChanges(
  checkpoints: Checkpoints,
  caller: Caller,
  address: string,
  request: UndoRequest,
): Promise<UndoReport> {
  if (request.include_shared && caller.role !== 'operator')
    throw new Refusal('forbidden', 'Only an operator may set "include_shared". Leave it out.');
  const changeSet = await loadChangeSet(checkpoints, caller, address);
  const { id } = changeSet.record;
  if (checkpoints.runtime.tree.get(id) || changeSet.steps.some(({ isOpen }) => isOpen))
    throw new Refusal(
      'conflict',
      `w${id}, or work that it started, is still running. Wait for it, or kill it.`,
    );

  const byWorkspace = Map.groupBy(combineChanges(changeSet), ([first]) => first?.workspace as string);
  const undos = Array.from(
    byWorkspace,
    ([workspace, histories]) => new WorkspaceUndo(checkpoints, checkpoints.getTracker(workspace), histories),
  );
  const listConflicts = () => undos.flatMap(({ conflicts }) => conflicts);
  await lockAll(
    undos.map(({ tracker }) => tracker),
    () =>
      checkpoints.blobs.preventPruning(async () => {
        for (const undo of undos) await undo.check(request);
        if (listConflicts().length > 0 && !request.skip_conflicts)
          throw createConflictRefusal(id, listConflicts());
        for (const undo of undos) await undo.apply();
      }),
  );
  return {
    restored: undos.flatMap(({ restored }) => restored),
    skipped: listConflicts(),
    warnings: listWarnings(changeSet),
  };
}
