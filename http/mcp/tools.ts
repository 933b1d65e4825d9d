import { z } from 'zod';
import { SteerMode } from '../../machines/types.ts';
import { RunRequest } from '../../runtime/work/agent/spawn.ts';
import { acceptWork, waitForStoredOutcome } from '../../runtime/operations/commands/accept.ts';
import type { Caller } from '../../runtime/tree/caller.ts';
import { startAgent, startToolJob } from '../../runtime/operations/commands/jobs.ts';
import { killWork } from '../../runtime/operations/commands/kill.ts';
import { findRecord } from '../../runtime/operations/commands/address.ts';
import { steerRun } from '../../runtime/operations/commands/steer.ts';
import type { OperationContext } from '../../runtime/operations/context.ts';
import { NonBlankText } from '../../runtime/lib/parse.ts';
import { Refusal } from '../../runtime/lib/refusal.ts';
import { truncateWithNote } from '../../runtime/lib/text.ts';
import {
  locateAgent,
  readDetail,
  type QueryContext,
  queryTools,
  loadAgent,
} from '../../runtime/operations/tools/query-tools.ts';
import { takeFitting } from '../../runtime/operations/tools/output-budget.ts';
import type { Tool } from '../../runtime/work/types.ts';
import type { JobRecord } from '../../runtime/work/job.ts';
import type { WorkRecord } from '../../runtime/tree/record.ts';
import { listTasks } from '../../runtime/operations/queries/tasks.ts';
import { waitWithTimeout } from '../../runtime/lib/async.ts';
import { ROLES } from '../route.ts';

export interface EndpointToolContext extends QueryContext {
  /** Aborts when the client disconnects or the daemon stops. It ends a wait, never the work. */
  signal: AbortSignal;
}

/** A tool of the `/mcp` endpoint. Like a route, it only validates input and calls the runtime. */
export interface EndpointTool<Args = unknown> extends Pick<
  Tool<Args>,
  'name' | 'description' | 'input' | 'inputSchema'
> {
  access: 'read' | 'act';
  handle(args: Args, context: EndpointToolContext): string | object | Promise<string | object>;
}

const defineEndpointTool = <Args>(tool: EndpointTool<Args>): EndpointTool<Args> => tool;

const id = z.string().min(1).max(200).describe('A w number, or a job, run or batch id.');
const wait_seconds = z
  .number()
  .min(0)
  .max(600)
  .default(0)
  .describe('How long to wait for its end before answering. The work goes on either way.');
const idempotency_key = z.string().min(1).max(256).optional().describe('Makes this call safe to repeat.');

const toIdempotencyKey = (tool: string, key: string | undefined, args: object) =>
  key === undefined ? undefined : { key, request: [tool, args] };

async function waitForDetail(context: EndpointToolContext, record: WorkRecord, seconds: number) {
  const { runtime, signal } = context;
  const work = runtime.tree.get(record.id);
  if (work && seconds > 0) {
    const waitController = new AbortController();
    await waitWithTimeout(seconds * 1000, work.waitForEnd(AbortSignal.any([signal, waitController.signal])));
    waitController.abort();
  }
  await runtime.store.tryCommit();
  return readDetail(context, findRecord(runtime, record.id) ?? record);
}

const defineStartTool = (name: string, description: string, job?: { kind: 'mcp_tool_call'; label: string }) =>
  defineEndpointTool({
    name,
    description: `${description} It outlives this connection: follow it with get_work.`,
    access: 'act',
    input: RunRequest.pick({
      mode: true,
      timeout_seconds: true,
      budget_usd: true,
      output_schema: true,
      workspace: true,
      isolation: true,
    }).extend({
      task: NonBlankText.describe('What the agent is to do.'),
      agent: z.string().optional().describe('A configured agent, in place of the default one.'),
      wait_seconds,
      idempotency_key,
    }),
    async handle({ wait_seconds, idempotency_key, ...request }, context) {
      const { runtime, caller } = context;
      const record = await acceptWork(runtime, caller, toIdempotencyKey(name, idempotency_key, request), () =>
        startAgent(runtime, request, { caller, job }),
      );
      const detail = await waitForDetail(context, record, wait_seconds);
      return job ? { job_id: record.ref, ...detail } : detail;
    },
  });

const workTools: readonly EndpointTool[] = [
  defineStartTool('start_job', 'Gives an agent one task, as a job.', {
    kind: 'mcp_tool_call',
    label: 'gateway:mcp:start_job',
  }),
  defineStartTool('start_run', 'Starts an agent that can be steered while it works.'),

  defineEndpointTool({
    name: 'get_work',
    description:
      'One job, run or other work item: its state and cost and, once it has ended, its result or error.',
    access: 'read',
    input: z.object({ id, wait_seconds }),
    handle: async ({ id, wait_seconds }, context) =>
      waitForDetail(context, await loadAgent(context, id), wait_seconds),
  }),

  defineEndpointTool({
    name: 'list_work',
    description: 'Every live work item, oldest first: agents, tool calls and processes.',
    access: 'read',
    input: z.object({ after: z.int().nonnegative().default(0).describe('The next of the page before.') }),
    handle({ after }, context) {
      const { running, unreaped, total, next } = listTasks(context.runtime, context.caller, after, 200);
      const getWorkNumber = (row: { id: string } | undefined) => Number(row?.id.slice(1));
      const rows = [...running, ...unreaped].sort((a, b) => getWorkNumber(a) - getWorkNumber(b));
      const items = takeFitting(rows, context);
      return { items, total, next: items.length < rows.length ? getWorkNumber(items.at(-1)) : next };
    },
  }),

  defineEndpointTool({
    name: 'steer_run',
    description:
      'Sends a message to a running run. By default it drops what it is doing to read it; with mode "next" it first finishes its step.',
    access: 'act',
    input: z.object({ id, message: NonBlankText, mode: SteerMode.default('interrupt'), idempotency_key }),
    handle({ idempotency_key, ...args }, context) {
      const request = {
        ...args,
        waitForDelivery: false,
        idempotencyKey: toIdempotencyKey('steer_run', idempotency_key, args),
      };
      return steerRun(
        context.runtime,
        context.caller,
        `w${locateAgent(context, args.id).id}`,
        request,
        context.signal,
      );
    },
  }),

  defineEndpointTool({
    name: 'kill_work',
    description: 'Ends a work item and, by default, all that it started. "killed" means verified gone.',
    access: 'act',
    input: z.object({ id, cascade: z.boolean().default(true) }),
    async handle({ id, cascade }, context) {
      const { targets } = await killWork(context.runtime, context.caller, `w${locateAgent(context, id).id}`, {
        cascade,
      });
      const killed = targets.filter(({ outcome }) => outcome === 'killed');
      // Unverified targets come first, so that truncation cannot omit them.
      const listed = takeFitting(
        [...targets.filter(({ outcome }) => outcome !== 'killed'), ...killed],
        context,
      );
      return { targets: listed, total: targets.length, killed: killed.length };
    },
  }),

  ...queryTools.map((queryTool) =>
    defineEndpointTool({
      ...queryTool,
      access: 'read',
      handle: (args, context) => queryTool.read(args, context),
    }),
  ),
];

/** Wraps an agent tool so that each call runs as a job. */
const toJobTool = (tool: Tool): EndpointTool => ({
  ...tool,
  access: 'act',
  async handle(args, { runtime, caller, signal, resultLimit }) {
    const job = { kind: 'mcp_tool_call', label: `gateway:mcp:${tool.name}` } as const;
    const record = await acceptWork(runtime, caller, undefined, () =>
      startToolJob(runtime, caller, { tool: tool.name, args }, job),
    );
    const { outcome, progress } = (await waitForStoredOutcome(runtime, record, () => signal)) as JobRecord;
    const text = truncateWithNote(outcome?.text ?? '', resultLimit);
    if (outcome?.state !== 'succeeded' || progress.isError) throw new Refusal('failed', text);
    return text;
  },
});

export function getAllowedTools(
  { hooks, tools }: OperationContext,
  { role }: Caller,
): Map<string, EndpointTool> {
  const jobTools = hooks.endpointToolNames.flatMap((name) => tools.get(name) ?? []).map(toJobTool);
  const allowed = [...workTools, ...jobTools].filter(({ access }) =>
    ROLES[access].some((allowedRole) => allowedRole === role),
  );
  return new Map(allowed.map((tool) => [tool.name, tool]));
}
