import type { Stats } from 'node:fs';
import { appendFile, mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { parseJson } from '../../lib/json.ts';
import { containsPath } from '../../os/files/workspace.ts';
import { type BlobStore, hashBlob } from './blob-store.ts';
import { type CheckpointsConfig, MB } from './config.ts';
import {
  type FileChange,
  type FileState,
  isDirectory,
  isSameState,
  listAncestors,
  readContent,
  readStats,
} from './file-state.ts';
import { StatCache } from './stat-cache.ts';

/** Git compares timestamps in whole seconds, so it can miss a second change to a file that is newer. */
const GIT_TIME_RESOLUTION_MS = 1100;
/** File timestamps come from a clock that lags by up to one timer tick. */
const FILE_CLOCK_LAG_MS = 20;
/** Up to this many paths are cheaper to check directly than to add to the index. */
const MAX_UNINDEXED_PATHS = 200;
const WRITE_BATCH_BYTES = 16 * MB;
const TIME_SLICE_MS = 5;

interface Entry extends FileState {
  inode: number;
  ctimeMs: number;
  /** True if it was read so soon after a change that another change could have the same `ctimeMs`. */
  isRacy?: true;
}

/** The new entry of each path that differs from the snapshot. Null if the path was removed. */
type Delta = Map<string, Entry | null>;

export interface SnapshotOptions {
  /** A real path. */
  workspace: string;
  repositoryRoot: string | undefined;
  /** Holds the journal and the index. */
  stateDirectory: string;
  excludedPaths: string[];
  blobs: BlobStore;
  getConfig(): CheckpointsConfig;
}

const matchesStats = (entry: Entry, { mode, size, ino, ctimeMs }: Stats) =>
  entry.mode === mode &&
  entry.inode === ino &&
  (isDirectory(entry) || (entry.size === size && entry.ctimeMs === ctimeMs));

const toFileState = (entry: FileState | null | undefined): FileState | null =>
  entry ? { mode: entry.mode, size: entry.size, oid: entry.oid } : null;

/** Calls `visit` for each item, and lets the event loop run between time slices. */
async function visitInSlices<Item>(
  items: Iterable<Item>,
  signal: AbortSignal,
  visit: (item: Item) => Promise<void> | void,
): Promise<void> {
  let deadline = performance.now() + TIME_SLICE_MS;
  for (const item of items) {
    const pending = visit(item);
    if (pending) await pending;
    if (performance.now() < deadline) continue;
    await setImmediate(undefined, { signal });
    deadline = performance.now() + TIME_SLICE_MS;
  }
}

/** The last known state of a workspace's files. A journal of its deltas restores it after a crash. */
export class Snapshot {
  readonly entries = new Map<string, Entry>();
  /** The paths whose changes the stat cache cannot be relied on to report. */
  readonly #unindexedPaths = new Set<string>();
  #statCache: StatCache | undefined;

  constructor(private readonly options: SnapshotOptions) {}

  get #journalFile(): string {
    return join(this.options.stateDirectory, 'journal.jsonl');
  }

  async loadJournal(): Promise<void> {
    for (const line of (await readFile(this.#journalFile, 'utf8')).split('\n')) {
      // A crash can leave an incomplete line.
      this.#merge((parseJson(line) ?? []) as [string, Entry | null][]);
    }
  }

  /** Compares `paths`, or else the whole workspace, with the snapshot, and stores the new contents. */
  async scan(paths: Iterable<string> | undefined, signal: AbortSignal): Promise<Delta> {
    const { blobs, stateDirectory } = this.options;
    await blobs.initialize();
    await mkdir(stateDirectory, { recursive: true });
    const stale = await this.#findStale(paths ?? (await this.#listCandidates(signal)), signal);
    return this.#storeContents(stale, signal);
  }

  /** Lists what `delta` changes. A new path that is older than `since` was ignored before, not created. */
  listChanges(delta: Delta, since: number): FileChange[] {
    const previousInodes = new Set(delta.keys().map((path) => this.entries.get(path)?.inode));
    const isOld = (timeMs: number) => timeMs > 0 && timeMs < since - FILE_CLOCK_LAG_MS;
    const changes: FileChange[] = [];
    for (const [path, entry] of delta) {
      let before = toFileState(this.entries.get(path));
      if (!before && entry && !previousInodes.has(entry.inode)) {
        if (isOld(entry.ctimeMs)) continue;
        const birthtimeMs = readStats(join(this.options.workspace, path))?.birthtimeMs ?? 0;
        if (isOld(birthtimeMs)) before = { mode: entry.mode, size: 0 };
      }
      if (!isSameState(before, entry)) changes.push({ path, before, after: toFileState(entry) });
    }
    return changes;
  }

  async apply(delta: Delta): Promise<void> {
    this.#merge(delta);
    const line = delta.size > 0 ? `\n${JSON.stringify([...delta])}` : '';
    await appendFile(this.#journalFile, line, { flush: delta.size > 0 });
  }

  /** Adds the unindexed paths to the stat cache, if there are enough to slow down a scan. */
  async updateStatCache(signal: AbortSignal): Promise<void> {
    if (!this.#statCache || this.#unindexedPaths.size <= MAX_UNINDEXED_PATHS) return;
    const cutoff = Date.now() - GIT_TIME_RESOLUTION_MS;
    const existing: string[] = [];
    const removed: string[] = [];
    for (const path of this.#unindexedPaths) {
      const entry = this.entries.get(path);
      if (!entry || isDirectory(entry)) removed.push(path);
      else if (entry.oid && entry.ctimeMs < cutoff) existing.push(path);
    }
    if (existing.length + removed.length <= MAX_UNINDEXED_PATHS) return;
    await this.#statCache.update(existing, removed, signal);
    // A file that changed before git read it is indexed with metadata that the snapshot does not have.
    const stale = await this.#findStale(existing, signal);
    for (const path of [...existing, ...removed]) if (!stale.has(path)) this.#unindexedPaths.delete(path);
  }

  #merge(delta: Iterable<[string, Entry | null]>): void {
    for (const [path, entry] of delta) {
      if (entry) this.entries.set(path, entry);
      else this.entries.delete(path);
      if (!isDirectory(entry)) this.#unindexedPaths.add(path);
    }
  }

  async #listCandidates(signal: AbortSignal): Promise<Set<string>> {
    const { blobs, stateDirectory } = this.options;
    const indexFile = join(stateDirectory, 'index');
    this.#statCache ??= await StatCache.create({ ...this.options, gitDir: blobs.gitDir, indexFile }, signal);
    const dirtyPaths = await this.#statCache.listDirtyPaths(signal);
    const paths = new Set([...dirtyPaths, ...this.#unindexedPaths]);
    for (const path of this.#statCache.trackedIgnoredPaths) if (!this.entries.has(path)) paths.add(path);
    const { max_files } = this.options.getConfig();
    if (paths.size > max_files)
      throw new Error(`it has more than ${max_files} files (checkpoints.max_files)`);
    // Git reports a file whose metadata alone has changed until it is indexed again.
    for (const path of dirtyPaths) if (this.entries.has(path)) this.#unindexedPaths.add(path);
    return paths;
  }

  /** Returns the current metadata of those `paths`, and of the directories above them, that may have changed. */
  async #findStale(paths: Iterable<string>, signal: AbortSignal): Promise<Map<string, Stats | undefined>> {
    const { workspace, excludedPaths } = this.options;
    const stale = new Map<string, Stats | undefined>();
    const isDirectoryByPath = new Map<string, boolean>();
    const visit = (path: string) => {
      const [parent] = listAncestors(path);
      // A path below a symbolic link is not in the workspace.
      const isReachable = !parent || (isDirectoryByPath.get(parent) ?? visit(parent));
      const stats = isReachable ? readStats(`${workspace}/${path}`) : undefined;
      const entry = this.entries.get(path);
      if (entry && stats ? entry.isRacy || !matchesStats(entry, stats) : entry || stats)
        stale.set(path, stats);
      if (!stats?.isDirectory()) return false;
      isDirectoryByPath.set(path, true);
      return true;
    };
    await visitInSlices(paths, signal, (path) => {
      if (!excludedPaths.some((excluded) => containsPath(excluded, `${workspace}/${path}`))) visit(path);
    });
    return stale;
  }

  async #storeContents(stale: Map<string, Stats | undefined>, signal: AbortSignal): Promise<Delta> {
    const { workspace, blobs } = this.options;
    const { max_file_megabytes, max_megabytes } = this.options.getConfig();
    const isStorable = (stats: Stats) => !stats.isDirectory() && stats.size <= max_file_megabytes * MB;
    const totalBytes = stale
      .values()
      .reduce((sum, stats) => sum + (stats && isStorable(stats) ? stats.size : 0), 0);
    if (totalBytes > max_megabytes * MB)
      throw new Error(`its files exceed ${max_megabytes} MB (checkpoints.max_megabytes)`);

    const delta: Delta = new Map();
    const batch: Buffer[] = [];
    let batchBytes = 0;
    await visitInSlices(stale, signal, ([path, stats]) => {
      if (!stats) return void delta.set(path, null);
      const { mode, size, ino: inode, ctimeMs } = stats;
      const entry: Entry = { mode, size, inode, ctimeMs };
      delta.set(path, entry);
      const isRacy = ctimeMs > Date.now() - FILE_CLOCK_LAG_MS;
      const content = isStorable(stats) && readContent(`${workspace}/${path}`, stats);
      if (!content) return;
      if (isRacy) entry.isRacy = true;
      entry.oid = hashBlob(content);
      if (entry.oid === this.entries.get(path)?.oid) return;
      batch.push(content);
      batchBytes += content.length;
      if (batchBytes < WRITE_BATCH_BYTES) return;
      batchBytes = 0;
      return blobs.write(batch.splice(0), signal);
    });
    await blobs.write(batch, signal);
    return delta;
  }
}
