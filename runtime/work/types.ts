import type { z } from 'zod';
import type { Clock } from '../lib/clock.ts';
import type { Semaphore } from '../lib/semaphore.ts';
import type { TimeSlicer } from '../lib/time-slicer.ts';
import type { Crash, Executor } from '../models/executors/executor.ts';
import type { ModelHealthTracker } from '../models/health.ts';
import type { RateLimiter } from '../models/rate-limiter.ts';
import type { Model } from '../models/types.ts';
import type { CommandAccess } from '../os/processes/access.ts';
import type { HourlyTotals } from '../tree/budget/hourly-totals.ts';
import type { Ledger } from '../tree/budget/ledger.ts';
import type { Overruns } from '../tree/budget/overruns.ts';
import type { MessageTable } from '../tree/tables/messages.ts';
import type { ReceiptTable } from '../tree/tables/receipts.ts';
import type { SessionTable } from '../tree/tables/sessions.ts';
import type { WorkKindRegistry } from '../tree/work-kinds.ts';
import type { TreeContext, Work, WorkTypes } from '../tree/work.ts';
import type { TurnQueue } from './agent/turn-queue.ts';
import type { ChangeRecorder } from './change-recorder.ts';
import type { Principal } from './permissions.ts';
import type { CommandRequest } from './rule-matching.ts';
import type { WorkflowDefinition } from './workflow/definition.ts';

/* The contracts between work kinds, tools and executors. They are mutually recursive, so they share a module. */

/** The dependencies of the built-in work kinds. */
export interface WorkContext extends TreeContext {
  readonly dataDir: string;
  /** Paths that tools must not access, wherever the workspace is. Extensions append their secret files. */
  readonly hiddenPaths: string[];
  readonly messages: MessageTable;
  readonly sessions: SessionTable;
  readonly receipts: ReceiptTable;
  readonly hourlyTotals: HourlyTotals;
  readonly ledger: Ledger;
  readonly overruns: Overruns;
  readonly turns: TurnQueue;
  readonly modelHealth: ModelHealthTracker;
  readonly workKinds: WorkKindRegistry;
  /** By agent mode. The `task` mode needs none. */
  readonly executors: Map<string, ExecutorProvider>;
  /** Replaced, never mutated, so that a running agent keeps the tools that it was offered. */
  tools: ReadonlyMap<string, Tool>;
  readonly workflows: ReadonlyMap<string, WorkflowDefinition>;
  /** The live runs that have a key, by `toRunKey`. */
  readonly workflowKeys: Map<string, WorkTypes['workflow']>;
  readonly clock: Clock;
  changeRecorder: ChangeRecorder;
  readonly timeSlicer: TimeSlicer;
  readonly processSemaphore: Semaphore;
  /** True once the drain has ended: the actors are stopped, and no change can be stored. */
  readonly isClosing: boolean;
  getModelSemaphore(provider: string): Semaphore;
  getWorkerSemaphore(depth: number): Semaphore;
  getRateLimiter(model: Model): RateLimiter;
  /** Makes a shutdown wait for a cleanup whose owner has already ended. */
  trackCleanup<Value>(cleanup: Promise<Value>): Promise<Value>;
}

/** An item of any kind whose `runtime` is a `WorkContext`. */
export type WorkWithContext = Work<unknown, unknown, never, WorkContext>;

export interface Tool<Args = unknown, Call = WorkTypes['tool_call']> {
  readonly name: string;
  readonly description: string;
  readonly input: z.ZodType<Args>;
  /**
   * It is safe to run again after a crash: it only reads, or its changes are committed to the store
   * together with its result. Any other tool runs at most once.
   */
  readonly repeatable?: boolean;
  /** It runs after the earlier calls of its reply have ended, and before the later ones start. */
  readonly writesFiles?: boolean;
  /** It paginates its result to fit `resultLimit`, so the result is never truncated. */
  readonly pagesResult?: boolean;
  /** It comes from the library's user, so its `input` alone decides whether an unknown field is an error. */
  readonly isUserDefined?: boolean;
  /** An agent has it only if its `tools` list it, or the work that starts the agent grants it. */
  readonly optIn?: boolean;
  /** It acts outside any sandbox, so a sandboxed agent has it only if its `tools` list its server. */
  readonly unsandboxed?: boolean;
  /** Its effects are confined to its host's sandbox, so `approval = "sandbox"` lets it run at once. */
  readonly runsInSandbox?: boolean;
  /** It calls `requirePermission` before any effect, so approval is requested only once its file is known. */
  readonly resolvesFile?: boolean;
  /** Returns the command that the call runs, for `shell(...)` rules to match. */
  getCommand?(args: Args): CommandRequest | undefined;
  /** The JSON Schema that is sent to models. By default it is derived from `input`. */
  readonly inputSchema?: Record<string, unknown>;
  /** Returns the subject of the approval request, for an agent whose `approval` is `ask`. */
  approval?(args: Args): string;
  /** A returned object is serialized as JSON. A thrown error becomes a result that is marked as an error. */
  run(args: Args, call: Call): string | object | Promise<string | object>;
}

/** The tools, approval policy and command access of a tool call's host. */
export interface Permissions extends CommandAccess, Pick<Principal, 'approval' | 'policies'> {
  readonly tools: ReadonlyMap<string, Tool>;
}

/** The item that a tool call belongs to: an agent, or a job or workflow that calls the tool directly. */
export interface ToolHost extends WorkWithContext {
  readonly permissions: Permissions;
  readonly workspace: string;
  /** The maximum length of a tool result, in characters. */
  readonly resultLimit: number;
  executor(): Promise<Executor>;
}

/** Runs the effects of the agents of one mode outside the daemon's process. */
export interface ExecutorProvider {
  /** `signal` aborts when the agent no longer needs the executor. `onCrash` reports an unrequested exit. */
  open(agent: WorkTypes['agent'], signal: AbortSignal, onCrash: (crash: Crash) => void): Promise<Executor>;
  /** Throws a `Refusal` if no agent can start in this mode. */
  assertAvailable?(): void;
  /** Throws a `Refusal` if a command in `sandbox` could use this provider to run code outside it. */
  assertSandboxHolds?(sandbox: { network?: boolean | undefined } | false | undefined): void;
  /** Resolves once `node` has ended what an earlier daemon started there for `work`. */
  waitUntilReaped?(node: string, work: Work): Promise<void>;
}
