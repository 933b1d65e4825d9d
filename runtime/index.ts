import { setMaxListeners } from 'node:events';
import { z } from 'zod';
import { SteerMode } from '../machines/types.ts';
import type { RunRequest } from './work/agent/spawn.ts';
import { waitForStoredOutcome, runWhileOpen } from './operations/commands/accept.ts';
import { type Approval, decideApproval, Decision, listApprovals } from './operations/commands/approvals.ts';
import { OPERATOR } from './tree/caller.ts';
import { acceptRun, AnyRunRequest } from './operations/commands/runs.ts';
import {
  type EventReceipt,
  ExternalEvent,
  sendWorkflowEvent,
  type WorkflowRequest,
} from './operations/commands/workflows.ts';
import { type RunDetail, toRunDetail } from './operations/queries/workflows.ts';
import { killWork, type KillReport } from './operations/commands/kill.ts';
import { resolveRecord } from './operations/commands/address.ts';
import {
  answerQuestion,
  findOpenQuestions,
  toQuestion,
  type Question,
} from './operations/commands/questions.ts';
import { steerRun, type SteerReport } from './operations/commands/steer.ts';
import { parse } from './lib/parse.ts';
import { Refusal } from './lib/refusal.ts';
import { type CloseOptions, Runtime, type RuntimeOptions } from './runtime.ts';
import type { ToolContext, ToolDefinition } from './user-tool.ts';
import { defineTool as defineAnyTool } from './work/tool.ts';
import { streamFeed, type FeedMessage } from './operations/queries/feed.ts';
import type { Row } from './operations/queries/rows.ts';
import { type Detail, listTasks } from './operations/queries/tasks.ts';

/* The library API: the runtime in the caller's process, without the HTTP server. */

export { type App, defineApp } from './app.ts';
export type { Clock } from './lib/clock.ts';
export {
  type AgentInput,
  type BatchInput,
  fromAgent,
  fromBatch,
  fromQuestion,
  fromTool,
  fromWorkflow,
  type SettledResult,
} from './work/workflow/actors.ts';
export {
  defineWorkflow,
  type MigratedSnapshot,
  type WorkflowDefinition,
} from './work/workflow/definition.ts';
export { Refusal };
export type {
  Approval,
  CloseOptions,
  Detail,
  EventReceipt,
  FeedMessage,
  KillReport,
  Question,
  Row,
  RunDetail,
  RunRequest,
  RuntimeOptions,
  SteerReport,
  ToolContext,
  ToolDefinition,
  ToolDefinition as Tool,
  WorkflowRequest,
};
export type { LoggedEvent } from './operations/queries/events.ts';

/** Throws a `Refusal` if `name` is invalid. Infers the type of `run`'s arguments from `input`. */
export const defineTool: <Args extends object>(tool: ToolDefinition<Args>) => ToolDefinition<Args> =
  defineAnyTool;

/** An `address` is a `w` number, a run id or a batch id. A rejected call throws a `Refusal`. */
export interface Troupe {
  /** Starts a run of an agent or a workflow, and resolves with its row once it is stored. */
  run(request: RunRequest | WorkflowRequest): Promise<RunDetail>;
  /** Sends an event to a workflow run, and resolves once its effect is stored. */
  send(address: string, event: ExternalEvent, options?: { idempotencyKey?: string }): Promise<EventReceipt>;
  /** Resolves when the item has ended, in any final state. */
  wait(address: string): Promise<RunDetail>;
  /** The live items, by ascending id. */
  list(): Row[];
  /** Resolves when the message is in the run's queue. */
  steer(address: string, message: string, options?: { mode?: SteerMode }): Promise<SteerReport>;
  kill(address: string, options?: { cascade?: boolean }): Promise<KillReport>;
  approvals(): Approval[];
  decide(address: string, decision: z.input<typeof Decision>): Promise<void>;
  /** The open questions, oldest first. */
  questions(): Question[];
  /** Resolves once the answer is stored. It must satisfy the question's `schema`. */
  answer(address: string, answer: unknown): Promise<void>;
  /** Yields a snapshot and then changes, until the consumer stops iterating or Troupe closes. */
  watch(options?: { after?: number }): AsyncIterable<FeedMessage>;
  /**
   * Waits up to `limits.shutdown_grace_seconds` for the effects in flight, and starts no more.
   * Unfinished work resumes when the data directory is next opened.
   */
  close(options?: CloseOptions): Promise<void>;
}

const OpenOptions = z.object({
  dataDir: z.string(),
  configFile: z.string().optional(),
  app: z.custom<RuntimeOptions['app']>().optional(),
  tools: z.array(z.custom<ToolDefinition>()).readonly().optional(),
  logger: z.custom<RuntimeOptions['logger']>().optional(),
  nats: z.string().optional(),
  clock: z.custom<RuntimeOptions['clock']>().optional(),
} satisfies Record<keyof RuntimeOptions, z.ZodType>);
const SteerOptions = z.object({ mode: SteerMode.default('interrupt') }).prefault({});
const SendOptions = z.object({ idempotencyKey: z.string().min(1).max(256).optional() }).prefault({});
const KillOptions = z.object({ cascade: z.boolean().optional() }).prefault({});
const WatchOptions = z.object({ after: z.int().nonnegative().optional() }).prefault({});

/** Opens a data directory and recovers its unfinished work. */
export async function openTroupe(options: RuntimeOptions): Promise<Troupe> {
  const runtime = await Runtime.open(parse(OpenOptions, options, 'options'));
  await runtime.start().catch(async (error: unknown) => {
    await runtime.close({ force: true });
    throw error;
  });
  const closeController = new AbortController();
  const { signal } = closeController;
  setMaxListeners(0, signal);
  const commit = async <Value>(change: () => Value | Promise<Value>) => {
    const value = await runWhileOpen(runtime, change);
    await runtime.store.tryCommit();
    return value;
  };

  return {
    async run(request) {
      const fields = parse(AnyRunRequest, request, 'run');
      return toRunDetail(runtime, await acceptRun(runtime, OPERATOR, undefined, fields));
    },
    send: (address, event, options) =>
      runWhileOpen(runtime, () => {
        const { idempotencyKey } = parse(SendOptions, options, 'options');
        return sendWorkflowEvent(
          runtime,
          OPERATOR,
          address,
          parse(ExternalEvent, event, 'event'),
          idempotencyKey,
        );
      }),
    wait: (address) =>
      runWhileOpen(runtime, async () => {
        await runtime.store.tryCommit();
        return toRunDetail(
          runtime,
          await waitForStoredOutcome(runtime, resolveRecord(runtime, OPERATOR, address), () => signal),
        );
      }),
    list() {
      const { running, unreaped } = listTasks(runtime, OPERATOR, 0, Infinity);
      return [...running, ...unreaped];
    },
    steer: (address, message, options) =>
      commit(() => {
        const { mode } = parse(SteerOptions, options, 'options');
        const steering = { message, mode, waitForDelivery: false, idempotencyKey: undefined };
        return steerRun(runtime, OPERATOR, address, steering, signal);
      }),
    kill: (address, options) =>
      commit(() => killWork(runtime, OPERATOR, address, parse(KillOptions, options, 'options'))),
    approvals: () => listApprovals(runtime, OPERATOR, 0, Infinity).items,
    async decide(address, decision) {
      await runWhileOpen(runtime, () =>
        decideApproval(runtime, OPERATOR, address, parse(Decision, decision, 'decision')),
      );
      if (!(await runtime.store.tryCommit())) throw runtime.store.createUnavailableError();
    },
    questions: () => findOpenQuestions(runtime, OPERATOR).map(({ record }) => toQuestion(runtime, record)),
    async answer(address, answer) {
      await runtime.store.tryCommit();
      await runWhileOpen(runtime, () => answerQuestion(runtime, OPERATOR, address, answer));
      if (!(await runtime.store.tryCommit())) throw runtime.store.createUnavailableError();
    },
    async *watch(options) {
      const { after } = parse(WatchOptions, options, 'options');
      try {
        yield* streamFeed(runtime, OPERATOR, { after, events: true }, signal);
      } catch (error) {
        if (!signal.aborted) throw error;
      }
    },
    close: (closeOptions) =>
      runtime.close(closeOptions, () =>
        closeController.abort(new Refusal('unavailable', 'Troupe was closed.')),
      ),
  };
}
