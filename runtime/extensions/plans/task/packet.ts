import { closeSync, existsSync, fstatSync, readFileSync, rmSync } from 'node:fs';
import { rm, rmdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { findRecord } from '../../../operations/commands/address.ts';
import { runFileTool } from '../../../os/files/files.ts';
import { containsPath, resolveWorkspacePath, openRealPath } from '../../../os/files/workspace.ts';
import { forceAddFiles } from '../../../os/git/commits.ts';
import { createStatus, type ChecklistProgress, readProgress } from '../input/status.ts';
import type { SegmentProgress } from '../record.ts';
import type { SegmentedTask } from './spawn.ts';

const MAX_STATUS_BYTES = 1 << 20;
/** Holds the checklist if the packet is outside the worker's workspace. Git ignores it. */
const NOTES_DIRECTORY = '.troupe';

/**
 * Manages a task's STATUS.md and the other files in its packet. The store holds the text, and the worker
 * edits a copy. The worker could replace that with a symlink, so access uses the file tools' path checks.
 */
export class PacketFiles {
  constructor(private readonly work: SegmentedTask) {}

  get home(): string | null {
    return this.work.task.packet?.home ?? null;
  }

  get isStatusWritten(): boolean {
    return !this.#hasChecklist || this.work.record.progress.status?.file === this.#statusFile;
  }

  async writeStatus(signal: AbortSignal): Promise<void> {
    const { task, record } = this.work;
    const file = this.#statusFile;
    if (!this.#hasChecklist || (this.isStatusWritten && existsSync(file))) return;
    const text = record.progress.status?.text ?? task.packet?.status ?? createStatus(task);
    if (dirname(file) !== this.#directory)
      await this.#write(this.#workspace, join(NOTES_DIRECTORY, '.gitignore'), '*\n', signal);
    await this.#write(this.#workspace, file, text, signal);
    const isFirst = !record.progress.status;
    const { checked } = this.#storeStatus(file, text);
    if (isFirst) record.progress.best = checked;
  }

  /** Stores the worker's edits. Keeps the previous text if the file is missing or unreadable. */
  readStatus(): void {
    const { record, runtime } = this.work;
    const { status } = record.progress;
    if (!status) return;
    try {
      using resources = new DisposableStack();
      const fd = resources.adopt(
        openRealPath(resolveWorkspacePath(status.file, this.#workspace, runtime.hiddenPaths)),
        closeSync,
      );
      const stats = fstatSync(fd);
      if (!stats.isFile() || stats.size > MAX_STATUS_BYTES) return;
      const text = new TextDecoder().decode(readFileSync(fd));
      if (text !== status.text && text.trim() !== '') this.#storeStatus(status.file, text);
    } catch {
      return;
    }
  }

  /** Whether all checkboxes of `segment` are checked. Null if it has none, or only the placeholder. */
  isSegmentChecked(segment: SegmentProgress): boolean | null {
    const { task, record, segments } = this.work;
    if (!record.progress.status) return null;
    const { steps, checked, total } = readProgress(record.progress.status.text);
    if (task.steps.length === 0 && !task.packet?.status)
      return (total > 0 && checked === total && !segment.reason) || null;
    // A checklist without steps counts as one checkbox.
    const wholeChecklist = total > 0 ? [{ checked: checked === total, segment: null }] : [];
    const allCheckboxes = steps.length > 0 ? steps.flatMap(({ checkboxes }) => checkboxes) : wholeChecklist;
    const owned = allCheckboxes.filter((checkbox) => segments.owns(segment, checkbox));
    return owned.length === 0 ? null : owned.every((checkbox) => checkbox.checked);
  }

  /** Lists the steps that had unchecked boxes at the start and now have no checkboxes. */
  listDroppedSteps(): number[] {
    const { task, record } = this.work;
    if (!record.progress.status || task.steps.length === 0) return [];
    const { steps, total } = readProgress(record.progress.status.text);
    const initial = readProgress(task.packet?.status ?? createStatus(task));
    // A checklist that was rewritten without step headings is compared by its checkbox count.
    if (steps.length === 0 && total >= initial.total) return [];
    const remainingSteps = new Set(
      steps.filter(({ checkboxes }) => checkboxes.length > 0).map(({ number }) => number),
    );
    return initial.steps
      .filter(
        ({ number, checkboxes }) => !remainingSteps.has(number) && checkboxes.some(({ checked }) => !checked),
      )
      .map(({ number }) => number);
  }

  /** Outside a worktree, a `.DONE` that a worker wrote would mark the task as finished even if it then failed. */
  removeDoneMarker(): void {
    const [directory, workspace] = [this.#directory, this.#workspace];
    if (directory === null || !containsPath(workspace, directory) || this.home !== null) return;
    rmSync(join(resolveWorkspacePath(directory, workspace, this.work.runtime.hiddenPaths), '.DONE'), {
      force: true,
    });
  }

  /** A task without steps may finish with its placeholder checkbox unchecked. Excludes it from `total`. */
  dropPlaceholderCheckbox(): void {
    const { progress } = this.work.record;
    if (this.work.task.steps.length > 0 || !progress.checklist) return;
    const { checked } = progress.checklist;
    progress.checklist = { currentStep: null, checked, total: checked };
  }

  /** Writes the checklist, the reviews and `.DONE` to the packet, in the `home` worktree or in place. */
  async finalize(signal: AbortSignal): Promise<void> {
    const { record, runtime, worktrees } = this.work;
    const { status, reviews } = record.progress;
    const directory = this.#directory;
    if (directory === null) return;
    const worktree = this.home === null ? null : worktrees.getWorktree(this.home);
    const files: string[] = [];
    const write = (name: string, text: string) => {
      files.push(join(directory, name));
      return this.#write(worktree?.path ?? directory, join(directory, name), text, signal);
    };
    // A copy in the packet is not overwritten: it may have been merged or edited manually since.
    if (status && dirname(status.file) !== directory) await write('STATUS.md', status.text);
    else if (status && existsSync(status.file)) files.push(status.file);
    for (const [index, { kind, step, reviewer }] of reviews.entries()) {
      const name = `R${String(index + 1).padStart(3, '0')}-${kind}-step${step}.md`;
      await write(join('.reviews', name), findRecord(runtime, reviewer)?.outcome?.text ?? '');
    }
    await write('.DONE', `Finished in ${this.work.parent.batchId}\n`);
    // Without `.DONE`, the task would run again once its work had been merged.
    if (worktree) await forceAddFiles(worktree, files, signal);
  }

  /** Removes the checklist copy of a task that has no worktree. */
  async removeStatusCopy(): Promise<void> {
    const { record, runtime } = this.work;
    const file = record.progress.status?.file;
    if (!file || dirname(file) === this.#directory) return;
    const realPath = resolveWorkspacePath(file, this.#workspace, runtime.hiddenPaths);
    await rm(realPath, { force: true });
    // Fails if the worker has added files to the directory.
    await rmdir(dirname(realPath)).catch(() => {});
  }

  /** False for shell tasks, and for remote tasks because a node cannot access the file. */
  get #hasChecklist(): boolean {
    return !this.work.isCommand && !this.work.isRemote;
  }

  get #workspace(): string {
    return this.work.worktrees.getWorkingDirectory(this.work.segments.current.repo);
  }

  get #directory(): string | null {
    const { task, worktrees } = this.work;
    return (
      task.packet &&
      (this.home === null ? task.packet.folder : worktrees.toWorktreePath(this.home, task.packet.folder))
    );
  }

  get #statusFile(): string {
    const [directory, workspace] = [this.#directory, this.#workspace];
    if (directory && containsPath(workspace, directory)) return join(directory, 'STATUS.md');
    return join(workspace, NOTES_DIRECTORY, `w${this.work.id}`, 'STATUS.md');
  }

  #storeStatus(file: string, text: string): ChecklistProgress {
    const { steps, ...checklist } = readProgress(text);
    Object.assign(this.work.record.progress, { status: { file, text }, checklist });
    this.work.markDirty();
    return { steps, ...checklist };
  }

  #write(workspace: string, path: string, content: string, signal: AbortSignal): Promise<unknown> {
    return runFileTool(
      { tool: 'write_file', args: { path, content }, workspace, hidden: this.work.runtime.hiddenPaths },
      signal,
    );
  }
}
