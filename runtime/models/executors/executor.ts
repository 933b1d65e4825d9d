import type { ExitClass } from '../../../machines/types.ts';
import type { ModelCallOptions, ModelRequest, ModelResult } from '../types.ts';
import type { FileRequest, FileResult } from '../../os/files/types.ts';
import type { CommandHandle, CommandSpec, ExitStatus, ProcessTrace } from '../../os/processes/types.ts';

/** An unexpected termination of an executor. */
export interface Crash {
  exitClass: Extract<ExitClass, 'process_crash' | 'session_vanished'>;
  message: string;
  exitCode: number | null;
  signal: string | null;
  stderrPath: string | null;
  stderrTail: string | null;
}

export const describeExit = ({ code, signal }: ExitStatus): string =>
  signal ? `was ended by ${signal}` : `exited with code ${code}`;

/** The work item of a command. */
export interface CommandOwner {
  readonly id: number;
  readonly signal: AbortSignal;
}

/** A call of a tool that an app defines. Plain JSON, so that it can be sent to a node. */
export interface AppToolRequest {
  tool: string;
  args: unknown;
  context: { caller: string; user?: string | undefined; metadata: Record<string, unknown> };
  /** See `FileRequest.owner`. */
  owner?: string | undefined;
}

/** Runs a tool of this process's app. Resolves to null if the app has no such tool. */
export type AppToolRunner = (
  request: AppToolRequest,
  workspace: string,
  signal: AbortSignal,
) => Promise<string | null>;

/** Performs an agent's effects. All decisions are made by the agent's machine. */
export interface Executor {
  /** The worker process, for an executor that has one. */
  readonly trace?: ProcessTrace;
  readonly stderrPath?: string;
  /** The node, for an executor on another machine. */
  readonly nodeName?: string;
  /** Resolves when an effect can start immediately, so the caller can wait without holding permits. */
  waitUntilReady?(signal: AbortSignal): Promise<void>;
  /** Never rejects. After an abort or a crash it resolves once the provider's connection is closed. */
  callModel(request: ModelRequest, options: ModelCallOptions): Promise<ModelResult>;
  /** Rejects with a message meant for the model. */
  runFileTool(request: FileRequest, signal: AbortSignal): Promise<FileResult>;
  /** Only a node has an app of its own. Resolves to null if that app has no such tool. */
  runAppTool?(request: AppToolRequest, signal: AbortSignal): Promise<string | null>;
  /** Rejects when the command could not start. A command outlives `close`. */
  startCommand(spec: CommandSpec, owner: CommandOwner): Promise<CommandHandle>;
  /** Resolves when the executor has terminated. Idempotent. */
  close(): Promise<void>;
}
