import { setTimeout as sleep } from 'node:timers/promises';
import { isAgent, getThreadId } from '../../work/agent/record.ts';
import type { WorkContext } from '../../work/types.ts';
import type { StoredSession } from '../../tree/tables/sessions.ts';
import { DAY_MS, HOUR_MS } from '../../lib/time.ts';
import type { Work } from '../../tree/work.ts';
import { deleteSavedOutputs } from '../../work/saved-output.ts';
import { ArchiveWriter, rollBackAppend } from './archive-writer.ts';
import { findArchivableSessions, findArchivableTrees, type TreeIds } from './eligibility.ts';
import {
  deleteExpiredKeys,
  deleteOldestArchives,
  deleteStderrFiles,
  removeArchivedWorktrees,
} from './cleanup.ts';
import { copyItem, copySession, deleteRows } from './rows.ts';
import { runInSlices, type SlicedTask } from './time-slices.ts';

const MB = 2 ** 20;
const INTERVAL_MS = { min: 200, max: 60_000 };
const MAX_MOVE_CHARACTERS = 8 * MB;
const MAX_FILE_BYTES = 64 * MB;
/** The meta key that stores the ids of archived items and sessions whose rows are not all deleted yet. */
const PENDING_DELETE_KEY = 'archive.deleting';

interface ArchivedIds {
  items: number[];
  sessions: number[];
}

/**
 * Moves old history from the database to the archives. A move has three stages: append to a file;
 * commit, in one transaction; delete the rows. After a crash, an uncommitted move is rolled back and
 * a committed one is completed.
 */
export class Retention {
  /** Called inside the transaction that commits a move, so delete with `store.prepare(...).run(...)`. */
  readonly listeners = new Set<(archived: ArchivedIds) => void>();

  readonly #abortController = new AbortController();
  #running: Promise<void> | undefined;
  /** The ids of the roots and threads that changed since the current move was selected. */
  readonly #modifiedIds = new Set<number>();

  constructor(private readonly runtime: WorkContext) {}

  start(): void {
    this.#running ??= this.#run();
  }

  async close(): Promise<void> {
    this.#abortController.abort();
    await this.#running;
  }

  get #limits() {
    const { max_age_days, max_megabytes, max_archive_megabytes } = this.runtime.settings.config.retention;
    const archiveBytes = (max_archive_megabytes ?? Infinity) * MB;
    return { ageMs: max_age_days * DAY_MS, bytes: max_megabytes * MB, archiveBytes };
  }

  /** The database size above `retention.max_megabytes`, excluding free pages. */
  get #excessBytes(): number {
    const readPragma = (name: string) => this.runtime.store.db.pragma(name, { simple: true }) as number;
    return (
      (readPragma('page_count') - readPragma('freelist_count')) * readPragma('page_size') - this.#limits.bytes
    );
  }

  async #run(): Promise<void> {
    const { store, logger } = this.runtime;
    const { signal } = this.#abortController;
    for (let intervalMs = INTERVAL_MS.min; !signal.aborted;) {
      try {
        await sleep(intervalMs, undefined, { signal, ref: false });
        intervalMs = Math.min(Math.max(this.#limits.ageMs / 10, INTERVAL_MS.min), INTERVAL_MS.max);
        // Archiving needs disk space before it frees any.
        if (store.writeError === null) await this.#enforceLimits();
      } catch (error) {
        if (!signal.aborted)
          logger.error({ err: error }, 'archiving failed; the history remains in the database');
      }
    }
  }

  async #enforceLimits(): Promise<void> {
    const { runtime } = this;
    const { ageMs, archiveBytes } = this.#limits;
    const now = Date.now();
    rollBackAppend(runtime);
    await this.#runInSlices(this.#deleteArchived());

    // Each move adds permanent rows to the archive index, so `cutoff` is rounded down to batch the moves.
    const step = Math.min(ageMs / 10, HOUR_MS);
    const cutoff = Math.floor((now - ageMs) / step) * step;
    const getUnlimited = () => Infinity;
    await this.#moveTrees(cutoff, getUnlimited);
    await this.#moveSessions(cutoff, getUnlimited);
    // The size limit never archives jobs of the last hour or sessions of the last day.
    await this.#moveTrees(now - HOUR_MS, () => this.#excessBytes);
    await this.#moveSessions(now - DAY_MS, () => this.#excessBytes);

    await this.#runInSlices(deleteExpiredKeys(runtime));
    await deleteStderrFiles(runtime, now - ageMs);
    await deleteSavedOutputs(runtime.dataDir, now - ageMs);
    await removeArchivedWorktrees(runtime);
    if (archiveBytes < Infinity) await deleteOldestArchives(runtime, archiveBytes);
  }

  /** `getTargetBytes` returns the number of bytes that remain to be moved. */
  async #moveTrees(cutoff: number, getTargetBytes: () => number): Promise<void> {
    /** Returns the cursor for the next call. */
    const moveAfter = async (after: number) => {
      const { trees, last } = await this.#runInSlices(findArchivableTrees(this.runtime, cutoff, after));
      const moved = new Set((await this.#move(trees, [], getTargetBytes())).items);
      return trees.findLast(([root]) => moved.has(root))?.[0] ?? last;
    };
    for (let after: number | undefined = 0; after !== undefined && getTargetBytes() > 0;) {
      after = await this.#trackModifications(moveAfter.bind(null, after));
    }
  }

  async #moveSessions(cutoff: number, getTargetBytes: () => number): Promise<void> {
    const move = () => this.#move([], findArchivableSessions(this.runtime, cutoff), getTargetBytes());
    while (getTargetBytes() > 0) if ((await this.#trackModifications(move)).sessions.length === 0) return;
  }

  /** Fills `#modifiedIds` while `move` runs, to detect a retry or a message to an idle session. */
  async #trackModifications<Result>(move: () => Promise<Result>): Promise<Result> {
    const { tree, store } = this.runtime;
    const markModified = ({ root: { record } }: Work) => {
      this.#modifiedIds.add(record.id);
      if (isAgent(record)) this.#modifiedIds.add(getThreadId(record));
    };
    tree.changeListeners.add(markModified);
    try {
      await store.committed(this.#abortController.signal);
      return await move();
    } finally {
      tree.changeListeners.delete(markModified);
      this.#modifiedIds.clear();
    }
  }

  /** Archives a prefix of `trees` and `sessions` of about `targetBytes`, and returns its ids. */
  async #move(trees: TreeIds[], sessions: StoredSession[], targetBytes: number): Promise<ArchivedIds> {
    const { runtime } = this;
    const none = { items: [], sessions: [] };
    if (trees.length + sessions.length === 0) return none;
    const writer = new ArchiveWriter(runtime, Math.min(MAX_FILE_BYTES, this.#limits.archiveBytes / 8));
    try {
      const moved = await this.#runInSlices(
        this.#copyToArchive(trees, sessions, writer, Math.min(targetBytes, MAX_MOVE_CHARACTERS)),
      );
      await writer.sync();
      if ([...moved.items, ...moved.sessions].some((id) => this.#modifiedIds.has(id))) return none;
      runtime.store.db.transaction(() => this.#commitMove(moved, writer))();
      await this.#runInSlices(this.#deleteArchived());
      return moved;
    } finally {
      rollBackAppend(runtime);
    }
  }

  *#copyToArchive(
    trees: TreeIds[],
    sessions: StoredSession[],
    writer: ArchiveWriter,
    targetBytes: number,
  ): SlicedTask<ArchivedIds> {
    const moved: ArchivedIds = { items: [], sessions: [] };
    for (const tree of trees) {
      for (const id of tree) {
        yield* copyItem(this.runtime, id, writer);
        moved.items.push(id);
      }
      if (writer.characterCount >= targetBytes) break;
    }
    for (const session of sessions) {
      yield* copySession(this.runtime, session, writer);
      moved.sessions.push(session.id);
      if (writer.characterCount >= targetBytes) break;
    }
    return moved;
  }

  #commitMove(moved: ArchivedIds, writer: ArchiveWriter): void {
    const { store } = this.runtime;
    writer.commit();
    for (const listener of this.listeners) listener(moved);
    // Deleting the root and session rows first prevents a retry or a new turn of archived work.
    const inList = 'id IN (SELECT value FROM json_each(?))';
    store.prepare(`DELETE FROM work WHERE +parent IS NULL AND ${inList}`).run(JSON.stringify(moved.items));
    store.prepare(`DELETE FROM sessions WHERE ${inList}`).run(JSON.stringify(moved.sessions));
    store.putMeta(PENDING_DELETE_KEY, [...moved.items, ...moved.sessions]);
  }

  *#deleteArchived(): SlicedTask {
    const { store } = this.runtime;
    const ids = store.getMeta<number[] | null>(PENDING_DELETE_KEY);
    if (!ids) return;
    yield* deleteRows(this.runtime, ids);
    store.putMeta(PENDING_DELETE_KEY, null);
  }

  #runInSlices<Result>(task: SlicedTask<Result>): Promise<Result> {
    return runInSlices(this.runtime.store, task, this.#abortController.signal);
  }
}
