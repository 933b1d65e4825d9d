import { z } from 'zod';
import { hasOutput, isAgent } from '../../work/agent/record.ts';
import { type Caller, canSee } from '../../tree/caller.ts';
import { resolveRecord } from '../commands/address.ts';
import { loadWork, loadEvents } from '../history/queries.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../context.ts';
import type { WorkRecord } from '../../tree/record.ts';
import { type LoggedEvent, queryEventPage } from '../queries/events.ts';
import { MAX_CURSOR } from '../queries/page.ts';
import { toRow } from '../queries/rows.ts';
import { toDetail } from '../queries/tasks.ts';
import { getDataOwner } from '../../work/owner-workspace.ts';
import { getCaller } from './target-access.ts';
import { abridgeForJson, takeFitting } from './output-budget.ts';
import type { Tool } from '../../work/types.ts';

/** `resultLimit` is the maximum length of the result, in characters. */
export interface QueryContext {
  runtime: OperationContext;
  caller: Caller;
  resultLimit: number;
}

/** A read-only tool, which can also be called without creating a job. */
interface QueryTool<Args = unknown> extends Pick<Tool<Args>, 'name' | 'description' | 'input'> {
  read(args: Args, context: QueryContext): object | Promise<object>;
}

const defineQueryTool = <Args>(tool: QueryTool<Args>): QueryTool<Args> => tool;

const address = z.string().min(1).max(200).describe("A w number, a run id, a batch id or a plan's agent id.");
const cursor = z.int().nonnegative();
const limit = z.int().min(1).max(1000).default(50);

const HAS_AGENT_ID = "data ->> '$.attribution.agentId' = @agentId";
/** Such as `AUTH-1-worker-2`. The lookup is an unindexed scan, so it runs only for matching addresses. */
const AGENT_ID = /-\d{1,9}$/;

/** Resolves an address. A plan's agent id resolves to the latest agent with that id. */
export function locateAgent({ runtime, caller }: Omit<QueryContext, 'resultLimit'>, id: string): WorkRecord {
  try {
    return resolveRecord(runtime, caller, id);
  } catch (error) {
    if (!AGENT_ID.test(id)) throw error;
    const clause = `kind = 'agent' AND ${HAS_AGENT_ID} ORDER BY id DESC`;
    for (const record of runtime.records.selectWhere(clause, { agentId: id }))
      if (canSee(caller, record)) return record;
    throw error;
  }
}

/** Like `locateAgent`, but also searches the archive. */
export async function loadAgent(context: QueryContext, id: string): Promise<WorkRecord> {
  try {
    return locateAgent(context, id);
  } catch {
    return loadWork(context.runtime, context.caller, id);
  }
}

/** Returns the detail view of `record`, with long texts truncated to fit `resultLimit`. */
export function readDetail({ runtime, resultLimit }: QueryContext, record: WorkRecord) {
  const detail = { ...toDetail(runtime, record), metadata: undefined, agent_id: record.attribution?.agentId };
  // Structured output is never truncated. If it does not fit beside its text, it is omitted.
  if (hasOutput(record) && (detail.result?.length ?? 0) > resultLimit / 3) detail.output = undefined;
  for (const field of ['task', 'result', 'error', 'output'] as const) {
    const text = detail[field];
    if (typeof text === 'string')
      detail[field] = abridgeForJson(text, resultLimit / (field === 'task' ? 10 : 2));
  }
  return detail;
}

function fitEvents(page: { items: LoggedEvent[]; next: number | null }, context: QueryContext) {
  const events = takeFitting(page.items, context);
  return { events, more: page.next !== null || events.length < page.items.length };
}

const readAgentStatus = defineQueryTool({
  name: 'read_agent_status',
  description:
    'One agent or batch, live or ended: its state, what it waits for, its last tool, context use, cost, and its result or error.',
  input: z.object({ id: address }),
  read: async ({ id }, context) => readDetail(context, await loadAgent(context, id)),
});

const listActiveAgents = defineQueryTool({
  name: 'list_active_agents',
  description: 'The live agents, oldest first, each with its state, last tool, context use and cost.',
  input: z.object({
    under: address.optional().describe('Only the agents in this batch, or started by this agent.'),
    after: cursor.default(0).describe('The next of the page before.'),
    limit,
  }),
  read({ under, after, limit }, context) {
    const { runtime, caller } = context;
    const scope =
      under === undefined
        ? runtime.tree.listLive()
        : (runtime.tree.get(locateAgent(context, under).id)?.getSubtree().slice(1) ?? []);
    const live = [...scope].filter(
      ({ isLive, record }) => isLive && isAgent(record) && canSee(caller, record),
    );
    const remaining = live.filter(({ id }) => id > after).sort((a, b) => a.id - b.id);
    const rows = remaining
      .slice(0, limit)
      .map(({ record }) => ({ ...toRow(runtime, record), agent_id: record.attribution?.agentId }));
    const agents = takeFitting(rows, context);
    return {
      agents,
      total: live.length,
      next: agents.length < remaining.length ? remaining[agents.length - 1]?.id : null,
    };
  },
});

const SELECT_ITEM = 'SELECT @work';
const SELECT_SUBTREE = `WITH RECURSIVE below(id) AS (
  SELECT @work UNION ALL SELECT work.id FROM work JOIN below ON work.parent = below.id) SELECT id FROM below`;
/** A plan starts a new agent under the same id when it retries a task. */
const SELECT_BY_AGENT_ID = `SELECT id FROM work WHERE id IN (${SELECT_SUBTREE}) AND ${HAS_AGENT_ID}`;

const readAgentReplies = defineQueryTool({
  name: 'read_agent_replies',
  description:
    'The replies and escalations that one agent, or every agent of a batch, has sent, oldest first. Reading does not consume them.',
  input: z.object({ id: address, after: cursor.default(0).describe('The next of the call before.'), limit }),
  read({ id, after, limit }, context) {
    const record = locateAgent(context, id);
    if (record.kind === 'tool_call' || record.kind === 'process' || record.kind === 'delivery')
      throw new Refusal('invalid', `${id} is neither an agent nor a batch, so it sends no replies.`);
    const byAgentId = record.attribution?.agentId === id;
    const senders = byAgentId ? SELECT_BY_AGENT_ID : isAgent(record) ? SELECT_ITEM : SELECT_SUBTREE;
    const clause = `work IN (${senders}) AND type IN ('reply_sent', 'escalation_sent') AND seq > @after ORDER BY seq`;
    const values = { work: byAgentId ? record.root : record.id, agentId: id, after };
    const { events, more } = fitEvents(
      queryEventPage(context.runtime, context.caller, limit, clause, values),
      context,
    );
    return { replies: events, next: events.at(-1)?.seq ?? after, more };
  },
});

const readAgentEvents = defineQueryTool({
  name: 'read_agent_events',
  description:
    "An agent's log: prompts, replies, tool calls and results, retries and exits. Gives the latest events, or with after those that follow it.",
  input: z.object({
    id: address,
    after: cursor.optional().describe('0 to read from the start, or the next of the call before.'),
    limit,
  }),
  async read({ id, after, limit }, context) {
    const query = { after: after ?? 0, before: after === undefined ? MAX_CURSOR : undefined, limit };
    const page = await loadEvents(context.runtime, context.caller, await loadAgent(context, id), query);
    const { events, more } = fitEvents(page, context);
    if (after === undefined) events.reverse();
    return {
      events,
      next: events.at(-1)?.seq ?? query.after,
      [after === undefined ? 'earlier' : 'more']: more,
    };
  },
});

export const queryTools: readonly QueryTool[] = [
  readAgentStatus,
  listActiveAgents,
  readAgentReplies,
  readAgentEvents,
];

export const createOperatorTools = (getContext: () => OperationContext): Tool[] =>
  queryTools.map((tool) => ({
    ...tool,
    optIn: true,
    repeatable: true,
    async run(args, call) {
      const { runtime, host, signal } = call;
      // Recent changes are not readable until the next commit.
      await runtime.store.committed(signal);
      // The owner of a conversation reads the results of an operator's turn in it.
      const owner = getDataOwner(call);
      const caller: Caller = owner === call.record.owner ? getCaller(call) : { role: 'client', owner };
      return tool.read(args, { runtime: getContext(), caller, resultLimit: host.resultLimit });
    },
  }));
