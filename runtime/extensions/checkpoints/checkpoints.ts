import { hash } from 'node:crypto';
import { addAbortListener } from 'node:events';
import { existsSync } from 'node:fs';
import { readdir, rm, stat, writeFile } from 'node:fs/promises';
import { basename, isAbsolute, join, resolve } from 'node:path';
import { waitWithTimeout } from '../../lib/async.ts';
import { getErrorMessage } from '../../lib/refusal.ts';
import type { OperationContext } from '../../operations/context.ts';
import type { ServiceHooks } from '../../operations/extension.ts';
import { containsPath, resolveSymlinks } from '../../os/files/workspace.ts';
import { isAgent } from '../../work/agent/record.ts';
import type { ChangeRecorder, ChangeSource, KeepOpen } from '../../work/change-recorder.ts';
import { BlobStore } from './blob-store.ts';
import { type CheckpointsConfig, checkpointsSection, MB } from './config.ts';
import { findRepositoryRoot } from './stat-cache.ts';
import { CheckpointTables, type Step } from './tables.ts';
import { WorkspaceTracker } from './tracker.ts';

/** The snapshots of other idle workspaces are dropped, and rebuilt by their next checkpoint. */
const MAX_IDLE_TRACKERS = 8;
const HEARTBEAT_INTERVAL_MS = 1000;
/** The time that a command's processes get to exit, before they count as background processes. */
const EXIT_TIMEOUT_MS = 250;
/** The share of `checkpoints.max_megabytes` that is written between two prunes. */
const PRUNE_SHARE = 1 / 8;

/** Waits for `promise`, but returns early if `signal` aborts, so that a checkpoint never delays a kill. */
async function waitUnlessAborted(promise: Promise<void>, signal: AbortSignal): Promise<void> {
  const { promise: aborted, resolve } = Promise.withResolvers<unknown>();
  using _listener = addAbortListener(signal, resolve);
  await Promise.race([promise, aborted]);
}

/** Records the changes that steps make to the files of their workspaces. */
export class Checkpoints implements ChangeRecorder, ServiceHooks {
  readonly tables: CheckpointTables;
  readonly blobs: BlobStore;
  readonly #directory: string;
  /** By workspace, least recently used first. */
  readonly #trackers = new Map<string, WorkspaceTracker>();
  /** The hosts for which a step without a checkpoint is stored. One such step is enough to report it. */
  readonly #skippedHosts = new WeakSet<object>();
  readonly #abortController = new AbortController();
  #heartbeatTimer: NodeJS.Timeout | undefined;
  #pruning: Promise<void> | undefined;
  #isPruneDue = false;

  constructor(readonly runtime: OperationContext) {
    this.#directory = join(runtime.dataDir, 'checkpoints');
    this.tables = new CheckpointTables(runtime.store);
    this.blobs = new BlobStore(join(this.#directory, 'git'));
    runtime.retention.listeners.add(({ items }) => {
      if (this.tables.deleteRoots(items) > 0) this.#schedulePrune();
    });
  }

  get #config(): CheckpointsConfig {
    return checkpointsSection.read(this.runtime.settings.config).checkpoints;
  }

  get #heartbeatFile(): string {
    return join(this.#directory, 'heartbeat');
  }

  /** Restores the snapshots of the workspaces in which a previous daemon left steps open. */
  async restore(): Promise<void> {
    const lastHeartbeat = (await stat(this.#heartbeatFile).catch(() => undefined))?.mtimeMs ?? 0;
    for (const [workspace, steps] of Map.groupBy(
      this.tables.listSteps('is_open'),
      (step) => step.workspace,
    )) {
      const lastAlive = steps.reduce((time, { startedAt }) => Math.max(time, startedAt), lastHeartbeat);
      await this.getTracker(workspace)
        .restore(steps, lastAlive + 2 * HEARTBEAT_INTERVAL_MS)
        .catch((error: unknown) => {
          const reason = `Its checkpoint was lost in a restart: ${getErrorMessage(error)}`;
          for (const { id } of steps) this.tables.closeStep(id, reason);
        });
    }
    await this.#deleteUnusedState();
  }

  /** The orphaned processes have been ended by now, so the interrupted steps can change nothing more. */
  resume(): void {
    for (const tracker of this.#trackers.values())
      for (const step of tracker.openSteps) void tracker.request(step, 'refresh');
    if (existsSync(this.blobs.gitDir)) this.#schedulePrune();
  }

  async stop(): Promise<void> {
    clearInterval(this.#heartbeatTimer);
    this.#abortController.abort();
    await Promise.all([
      this.#pruning,
      ...this.#trackers.values().map((tracker) => tracker.runExclusively(async () => {})),
    ]);
  }

  async record<Result>(source: ChangeSource, run: (keepOpen: KeepOpen) => Promise<Result>): Promise<Result> {
    const { host, work, path, isBackground } = source;
    const skipReason = this.#findSkipReason(source);
    if (skipReason && !this.#skippedHosts.has(host)) {
      this.#skippedHosts.add(host);
      this.tables.insertStep(this.#createStep(source, host.workspace), skipReason);
    }
    // A file tool rejects a path outside the workspace, and git's own files are never recorded.
    const isExcluded =
      path !== undefined && (isAbsolute(path) || /^\.?$|(^|\/)(\.\.|\.git)(\/|$)|\/$/.test(path));
    if (skipReason || isExcluded) return run(() => {});

    const { signal } = work;
    const step = this.#createStep(source, resolveSymlinks(resolve(host.workspace)));
    const tracker = this.getTracker(step.workspace);
    this.#heartbeatTimer ??= setInterval(() => this.#writeHeartbeat(), HEARTBEAT_INTERVAL_MS).unref();
    const opened = tracker.request(step, 'open').then(() => this.#markOverlaps(tracker));
    let processesEnded: Promise<void> | undefined;
    try {
      await waitUnlessAborted(opened, signal);
      return await run((waitForProcesses) => void (processesEnded = waitForProcesses()));
    } finally {
      const closed = opened.then(() => this.#close(tracker, step, processesEnded));
      if (!isBackground) await waitUnlessAborted(closed, signal);
    }
  }

  getTracker(workspace: string): WorkspaceTracker {
    const tracker = this.#trackers.get(workspace) ?? this.#createTracker(workspace);
    this.#trackers.delete(workspace);
    this.#trackers.set(workspace, tracker);
    return tracker;
  }

  /** Waits for the pending checkpoints, and records what the open steps at or below item `id` have changed. */
  async refresh(id: number): Promise<void> {
    const refreshes = this.#trackers.values().flatMap((tracker) =>
      tracker.openSteps
        .values()
        .filter(({ lineage }) => lineage.includes(id))
        .map((step) => tracker.request(step, 'refresh')),
    );
    await Promise.all(refreshes);
    await this.runtime.store.tryCommit();
  }

  #findSkipReason({ host }: ChangeSource): string | undefined {
    const { workspaces } = this.#config;
    if (workspaces === 'none') return 'Checkpoints are off (checkpoints.workspaces).';
    if (isAgent(host.record) && host.record.spec.mode === 'remote')
      return 'Files on a node have no checkpoints.';
    if (host.getLineage().some(({ record }) => record.kind === 'task'))
      return "A plan's task has no checkpoints. Its changes are the commits on its branch.";
    if (workspaces === 'git' && !findRepositoryRoot(host.workspace, this.runtime.dataDir))
      return 'The workspace is not in a git repository. Set checkpoints.workspaces = "all" to cover it.';
    return undefined;
  }

  #createStep({ work, name, path, isBackground }: ChangeSource, workspace: string): Step {
    return {
      id: this.tables.ids.next(),
      lineage: work.getLineage().map(({ id }) => id),
      name: this.runtime.redactor.redact(name),
      workspace,
      startedAt: Date.now(),
      path,
      isUncertain: isBackground,
    };
  }

  #createTracker(workspace: string): WorkspaceTracker {
    const { store, dataDir, hiddenPaths } = this.runtime;
    const idle = [...this.#trackers].filter(([, { isIdle }]) => isIdle);
    for (const [key, tracker] of idle.slice(0, -MAX_IDLE_TRACKERS)) {
      this.#trackers.delete(key);
      const deleteState = () => rm(tracker.options.stateDirectory, { recursive: true, force: true });
      tracker.runExclusively(deleteState).catch(() => {});
    }
    return new WorkspaceTracker({
      workspace,
      repositoryRoot: findRepositoryRoot(workspace, resolveSymlinks(dataDir)),
      stateDirectory: join(this.#directory, 'workspaces', hash('sha256', workspace)),
      excludedPaths: hiddenPaths
        .map((path) => resolveSymlinks(resolve(path)))
        .filter((path) => containsPath(workspace, path)),
      blobs: this.blobs,
      getConfig: () => this.#config,
      store,
      tables: this.tables,
      signal: this.#abortController.signal,
    });
  }

  /** Resolves once the step's own changes are recorded. Its remaining processes keep it open after that. */
  async #close(
    tracker: WorkspaceTracker,
    step: Step,
    processesEnded: Promise<void> | undefined,
  ): Promise<void> {
    if (!tracker.openSteps.has(step)) return;
    let hasProcesses = processesEnded !== undefined;
    const ended = processesEnded?.then(() => (hasProcesses = false));
    if (ended) await waitWithTimeout(EXIT_TIMEOUT_MS, ended);
    if (hasProcesses) void ended?.then(() => this.#close(tracker, step, undefined));
    await tracker.request(step, hasProcesses ? 'detach' : 'close');
    if (this.blobs.writtenBytes > this.#config.max_megabytes * MB * PRUNE_SHARE) this.#schedulePrune();
  }

  /** If one workspace contains another, the commands of each cannot be told from the steps of the other. */
  #markOverlaps(tracker: WorkspaceTracker): void {
    const { workspace } = tracker.options;
    for (const [otherWorkspace, other] of this.#trackers) {
      if (other === tracker || other.openSteps.size === 0) continue;
      if (!containsPath(workspace, otherWorkspace) && !containsPath(otherWorkspace, workspace)) continue;
      for (const each of [tracker, other]) for (const step of each.openSteps) each.markUncertain(step);
    }
  }

  /** Its modification time tells the next daemon which changes were made after this one stopped. */
  #writeHeartbeat(): void {
    if (this.#trackers.values().some(({ isIdle }) => !isIdle))
      return void writeFile(this.#heartbeatFile, '').catch(() => {});
    clearInterval(this.#heartbeatTimer);
    this.#heartbeatTimer = undefined;
  }

  async #deleteUnusedState(): Promise<void> {
    const parent = join(this.#directory, 'workspaces');
    const used = new Set(this.#trackers.values().map(({ options }) => basename(options.stateDirectory)));
    for (const name of await readdir(parent).catch(() => []))
      if (!used.has(name)) await rm(join(parent, name), { recursive: true, force: true });
  }

  #schedulePrune(): void {
    const { signal } = this.#abortController;
    this.#isPruneDue = true;
    this.#pruning ??= (async () => {
      while (this.#isPruneDue) {
        this.#isPruneDue = false;
        await this.blobs
          .prune(() => this.#selectRetainedBlobs(), signal)
          .catch((err: unknown) => {
            if (!signal.aborted) this.runtime.logger.error({ err }, 'pruning the checkpoints failed');
          });
      }
      this.#pruning = undefined;
    })();
  }

  /** Returns the blobs of the snapshots, and of as many of the newest steps as fit `checkpoints.max_megabytes`. */
  async #selectRetainedBlobs(): Promise<Set<string>> {
    await this.runtime.store.tryCommit();
    const { max_megabytes } = this.#config;
    const retained = new Set<string>();
    for (const { snapshot } of this.#trackers.values())
      for (const { oid } of snapshot.entries.values()) if (oid) retained.add(oid);
    let remainingBytes = max_megabytes * MB;
    for (const { step, state } of this.tables.listFileStates()) {
      if (!state.oid || retained.has(state.oid)) continue;
      remainingBytes -= state.size;
      if (remainingBytes < 0) {
        const reason = `Its checkpoint was deleted to stay within ${max_megabytes} MB (checkpoints.max_megabytes).`;
        this.tables.expireSteps(step, reason);
        break;
      }
      retained.add(state.oid);
    }
    return retained;
  }
}
