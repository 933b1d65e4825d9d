import type { SandboxPolicy } from './config.ts';

/** A bubblewrap sandbox: `cwd` and `write` are writable, and `hidden` is masked. */
export interface Sandbox extends Partial<SandboxPolicy> {
  hidden: readonly string[];
  /** Replaces the default hint on how to grant more access, which refers to an agent's config. */
  accessHint?: string;
}

/** Plain JSON, so that it can be sent to a node. */
export interface CommandSpec {
  command: string;
  cwd: string;
  /** A random tag that the command's descendants inherit, and that `scanProcesses` uses to find them. */
  marker: string;
  env?: Record<string, string>;
  /** Names of variables that hold secrets, which the command must not inherit. */
  secretEnv: readonly string[];
  /** Names of variables that it inherits even if they hold secrets. */
  grantedEnv?: readonly string[] | undefined;
  sandbox?: Sandbox;
  /** Enables `takeFullOutput`. */
  keepsFullOutput?: boolean | undefined;
}

/** The start time distinguishes processes that had the same pid. */
export interface ProcessId {
  pid: number;
  startTime: string;
}

export interface ExitStatus {
  code: number | null;
  signal: string | null;
}

export interface CommandHandle {
  readonly id: ProcessId;
  /** Resolves when the command itself has exited and its output has been read. Never rejects. */
  readonly exited: Promise<ExitStatus>;
  /** Resolves after `exited`, when all descendants have exited too. Never rejects. */
  readonly treeExited: Promise<void>;
  /** Set if `exited` and `treeExited` resolved only because the node was lost, so the outcome is unknown. */
  readonly lostReason?: string | undefined;
  /** The head and tail of both streams so far, with a count of the omitted bytes. */
  getOutput(): string;
  /** After `exited`, once: up to 4 MiB of the output, if `getOutput` omits a part of it. */
  takeFullOutput(): string | undefined;
  /** Sends SIGTERM to every descendant, then SIGKILL after one second, until `treeExited` resolves. */
  kill(): void;
}

/** Stored for each process, so that the next daemon can find its orphans. */
export interface ProcessTrace {
  marker: string;
  id?: ProcessId;
}
