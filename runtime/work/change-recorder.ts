import type { Work } from '../tree/work.ts';

/** A step that can change the files of its host's workspace. */
export interface ChangeSource {
  host: Work & { readonly workspace: string };
  /** The item that the changes belong to. Its signal ends the wait for a checkpoint, so `run` must check it. */
  work: Work;
  name: string;
  /** The only file that it writes, relative to the workspace. Undefined if it can write any. */
  path?: string | undefined;
  /** True if it runs for so long that a person may edit the workspace in the meantime. */
  isBackground?: boolean | undefined;
}

/** Extends the step until the processes that it started have ended. */
export type KeepOpen = (waitForProcesses: () => Promise<void>) => void;

export interface ChangeRecorder {
  /** Calls `run` between two checkpoints. A checkpoint that fails does not fail `run`. */
  record<Result>(source: ChangeSource, run: (keepOpen: KeepOpen) => Promise<Result>): Promise<Result>;
}

/** Records nothing. An extension replaces it. */
export const NULL_CHANGE_RECORDER: ChangeRecorder = { record: (_source, run) => run(() => {}) };
