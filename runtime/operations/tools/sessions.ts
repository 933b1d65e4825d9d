import { z } from 'zod';
import { SteerMode } from '../../../machines/types.ts';
import { isAgent, getThreadId } from '../../work/agent/record.ts';
import { RunRequest, spawnAgent } from '../../work/agent/spawn.ts';
import { canSee } from '../../tree/caller.ts';
import { killWork } from '../commands/kill.ts';
import { startDelivery } from '../commands/steer.ts';
import { NonBlankText } from '../../lib/parse.ts';
import { Refusal } from '../../lib/refusal.ts';
import { toHeadline } from '../../lib/text.ts';
import type { ToolCallWork } from '../../work/tool-call.ts';
import { joinBatch, spawnBatch } from './batches.ts';
import { getCaller, resolveTarget, canAccess } from './target-access.ts';
import { abridgeForJson, OutputBudget } from './output-budget.ts';
import { defineTool } from '../../work/tool.ts';

async function sendMessage(
  call: ToolCallWork,
  runId: string,
  text: string,
  mode: SteerMode,
): Promise<object> {
  const { runtime, host, signal } = call;
  const target = await resolveTarget(call, runId);
  const sender = host.is('agent') ? `w${host.id}` : 'operator';
  signal.throwIfAborted();
  const delivery = startDelivery(runtime, target, { sender, mode, text });
  if (delivery.isLive) {
    await call.parkWhile('queue_full', delivery.waitForEnd(signal)).catch((error: unknown) => {
      if (!runtime.isClosing) delivery.cancel('Its sender was stopped.');
      throw error;
    });
  }
  const { outcome, ref } = delivery.record;
  if (outcome?.state !== 'succeeded') throw new Error(`The message was not delivered. ${outcome?.text}`);
  return { run_id: target.ref, outcome: 'queued', delivery_id: ref };
}

/** Lists the accessible live runs, then the ended runs that the host started, newest first. */
async function listRuns(call: ToolCallWork): Promise<object> {
  const { runtime, host, signal } = call;
  await runtime.store.committed(signal);
  // Earlier turns of a session are separate jobs, so a session has to search the whole tree.
  const isOwnSubtree = host.is('agent') && !host.record.spec.session;
  const subtreeRoot = isOwnSubtree && host.record.spec.role === 'follow_up' ? (host.parent ?? host) : host;
  const live = (isOwnSubtree ? subtreeRoot.getSubtree() : [...runtime.tree.listAll()])
    .filter(({ isLive }) => isLive)
    .map((work) => work.syncRecord());
  const ended = runtime.records.selectWhere(
    `ended_at IS NOT NULL AND parent IN (SELECT ? UNION SELECT id FROM work WHERE parent = ? AND kind = 'batch')
     ORDER BY id DESC LIMIT 100`,
    host.id,
    host.id,
  );
  const records = [
    ...live.filter((record) => canSee(getCaller(call), record) && canAccess(call, record)),
    ...ended,
  ]
    .filter(isAgent)
    .filter(({ spec }) => spec.role === 'run');
  const runs = records.map(({ ref, state, spec, attribution, outcome }) => ({
    run_id: ref,
    state,
    task: toHeadline(spec.task, 200),
    batch_id: attribution?.batchId,
    exit_class: outcome?.exitClass,
  }));
  return { runs: new OutputBudget(host).take(runs), total: runs.length };
}

/** Returns the last messages of a run's transcript that fit the result limit. */
async function readHistory(call: ToolCallWork, runId: string): Promise<object> {
  const run = await resolveTarget(call, runId);
  if (!isAgent(run)) throw new Refusal('invalid', `${runId} is not an agent, and has no history.`);
  const messages: object[] = [];
  const budget = new OutputBudget(call.host);
  let truncated = false;
  for (const { message } of call.runtime.messages.selectWhere(
    'thread = ? ORDER BY id DESC',
    getThreadId(run),
  )) {
    // The last message is the result, which a join may have truncated.
    const content = abridgeForJson(message.text, call.host.resultLimit / (messages.length === 0 ? 2 : 12));
    const tools =
      message.role === 'assistant' && message.calls.length > 0
        ? message.calls.map(({ name }) => name)
        : undefined;
    const entry = { role: message.role, content, tools };
    truncated = !budget.tryAdd(entry);
    if (truncated) break;
    messages.push(entry);
  }
  return { run_id: run.ref, state: run.state, messages: messages.reverse(), truncated };
}

const SubAgentRequest = RunRequest.omit({ user: true, metadata: true, workspace: true });

/** The fields of the call that are defaults for a batch's members. */
const SharedFields = SubAgentRequest.omit({ task: true });

const SpawnInput = SubAgentRequest.partial().extend({
  action: z.enum(['spawn', 'spawn_batch', 'join', 'list', 'history', 'steer', 'kill']).default('spawn'),
  tasks: z
    .array(z.union([NonBlankText, SubAgentRequest]))
    .min(1)
    .optional()
    .describe('For spawn_batch: one entry per member.'),
  lanes: z.int().positive().optional().describe('For spawn_batch: how many members run at once.'),
  batch_id: z.string().optional().describe('For join.'),
  offset: z.int().nonnegative().optional().describe('For join: the next_offset of the page before.'),
  run_id: z.string().optional().describe('For history, steer and kill.'),
  message: NonBlankText.optional().describe('For steer.'),
});
type SpawnInput = z.infer<typeof SpawnInput>;

export const sessionsSpawn = defineTool({
  name: 'sessions_spawn',
  description: `Starts and manages sub-agents. Actions:
spawn: starts one and returns its run_id at once. Its result is sent to you as a message when it ends. To wait for it, reply without calling a tool.
spawn_batch: starts many and returns a batch_id. Their results come only from join.
join: waits for every member of a batch and returns their results.
list, history, steer, kill: look at, redirect or end the sub-agents that you started.`,
  // A flat object, since providers reject a union at the root of a tool's schema.
  input: SpawnInput,
  pagesResult: true,
  repeatable: true,

  async run(input, call) {
    const requireField = <Field extends keyof SpawnInput>(field: Field): NonNullable<SpawnInput[Field]> => {
      const value = input[field];
      if (value === undefined) throw new Refusal('invalid', `The ${input.action} action needs "${field}".`);
      return value as NonNullable<SpawnInput[Field]>;
    };
    const shared = SharedFields.parse(input);

    switch (input.action) {
      case 'spawn': {
        if (input.tasks)
          throw new Refusal('invalid', '"tasks" needs the action spawn_batch. spawn takes one "task".');
        const run = spawnAgent(
          call.runtime,
          { ...shared, task: requireField('task') },
          { parent: call.host },
        );
        run.start();
        return { run_id: run.record.ref, work_id: `w${run.id}` };
      }
      case 'spawn_batch': {
        const tasks = requireField('tasks').map((task) => ({
          ...shared,
          ...(typeof task === 'string' ? { task } : task),
        }));
        return spawnBatch(call, tasks, input.lanes);
      }
      case 'join':
        return joinBatch(call, requireField('batch_id'), input.offset ?? 0);
      case 'list':
        return listRuns(call);
      case 'history':
        return readHistory(call, requireField('run_id'));
      case 'steer':
        return sendMessage(call, requireField('run_id'), requireField('message'), 'interrupt');
      case 'kill': {
        const { id } = await resolveTarget(call, requireField('run_id'));
        if (id === call.root.id) throw new Refusal('invalid', 'A call cannot kill its own job.');
        const { targets } = await killWork(call.runtime, getCaller(call), `w${id}`, {
          reason: `Killed by w${call.host.id}.`,
        });
        return {
          run_id: input.run_id,
          targets: new OutputBudget(call.host).take(targets),
          total: targets.length,
        };
      }
    }
  },
});

export const sessionsSend = defineTool({
  name: 'sessions_send',
  description:
    'Sends a message to a running sub-agent of yours. By default it drops what it is doing to read it; with mode "next" it first finishes its step.',
  input: z.object({ run_id: z.string(), message: NonBlankText, mode: SteerMode.default('interrupt') }),
  repeatable: true,
  run: ({ run_id, message, mode }, call) => sendMessage(call, run_id, message, mode),
});
