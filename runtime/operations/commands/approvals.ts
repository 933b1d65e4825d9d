import { z } from 'zod';
import { RuleText } from '../../config/permission-rules.ts';
import { isAgent } from '../../work/agent/record.ts';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../context.ts';
import type { ToolHost } from '../../work/types.ts';
import { isAwaitingApproval, type ToolCallWork } from '../../work/tool-call.ts';
import { type CursorPage, takePageById } from '../queries/page.ts';
import { type Caller, canSee } from '../../tree/caller.ts';
import { resolveRecord } from './address.ts';

export const Approval = z.object({
  /** The `w` number of the pending tool call. */
  id: z.string(),
  tool: z.string(),
  /** The full text of the command or operation. */
  subject: z.string(),
  /** Where it would run: a local directory, or a node's workspace. */
  workspace: z.string(),
  node: z.string().optional(),
  sandbox: z.boolean(),
  /** Why it needs approval, if a rule or the sandbox is the cause. */
  cause: z.string().optional(),
  /** For a file change, and an operator: the change as a unified diff. */
  diff: z.string().optional(),
  /** The allow rules that would cover this call. Empty if none can. */
  suggested_rules: z.array(z.string()),
  /** The call's ancestors, from the root to the calling agent. */
  lineage: z.array(z.object({ id: z.string(), name: z.string() })),
  requested_at_unix_ms: z.number(),
});
export type Approval = z.infer<typeof Approval>;

export const Decision = z.object({
  decision: z.enum(['approve', 'deny']),
  /**
   * `job`: the same command, and any that `rules` allow, needs no approval for the rest of this job.
   * `always`: `rules`, by default the suggested ones, are also saved in the config file.
   */
  scope: z.enum(['once', 'job', 'always']).default('once'),
  rules: z.array(RuleText).max(100).optional(),
  /** For a denial: the text returned to the agent. */
  reason: z.string().max(2000).optional(),
});
export type Decision = z.infer<typeof Decision>;

function getCallLocation({ record, workspace }: ToolHost): Pick<Approval, 'workspace' | 'node'> {
  const node = isAgent(record) ? record.progress.node : undefined;
  return node === undefined ? { workspace } : { workspace: `the workspace of node ${node}`, node };
}

const toApproval = ({ id, record, host, subject, details }: ToolCallWork, caller: Caller): Approval => ({
  id: `w${id}`,
  tool: record.spec.tool,
  subject,
  ...getCallLocation(host),
  sandbox: details.isSandboxed,
  cause: details.cause,
  // It quotes a file that the agent itself may not read yet.
  diff: caller.role === 'operator' ? record.progress.diff : undefined,
  suggested_rules: details.suggestedRules,
  lineage: host
    .getLineage()
    .reverse()
    .map((work) => ({ id: `w${work.id}`, name: work.record.name })),
  requested_at_unix_ms: record.startedAt,
});

/** Lists the tool calls that await approval, at any depth, oldest first. */
export function listApprovals(
  runtime: OperationContext,
  caller: Caller,
  after: number,
  limit: number,
): CursorPage<Approval> & { total: number } {
  const pending = [...runtime.tree.listLive()]
    .filter(isAwaitingApproval)
    .filter(({ record }) => canSee(caller, record));
  const remaining = pending.filter(({ id }) => id > after);
  return { ...takePageById(remaining, limit, (call) => toApproval(call, caller)), total: pending.length };
}

function getPendingCall(runtime: OperationContext, caller: Caller, address: string): ToolCallWork {
  const { id, kind } = resolveRecord(runtime, caller, address);
  const call = runtime.tree.get(id);
  if (call && isAwaitingApproval(call)) return call;
  if (kind !== 'tool_call')
    throw new Refusal('unknown', `${address} is not an approval. An approval's id is its tool call's.`);
  throw new Refusal('conflict', `${address} is not waiting for approval: it was answered or withdrawn.`);
}

async function saveRules({ hooks }: OperationContext, call: ToolCallWork, rules: string[]): Promise<void> {
  const agents = call.listAskingAgents();
  if (rules.length === 0 || agents.length === 0)
    throw new Refusal('invalid', `No allow rule can cover w${call.id}. Use the scope "once" or "job".`);
  if (!hooks.saveAllowRules) throw new Refusal('invalid', 'This runtime cannot edit its config file.');
  await hooks.saveAllowRules(agents, rules);
}

export async function decideApproval(
  runtime: OperationContext,
  caller: Caller,
  address: string,
  { decision, scope, rules, reason }: Decision,
): Promise<Approval> {
  const call = getPendingCall(runtime, caller, address);
  const approval = toApproval(call, caller);
  if (rules && (decision === 'deny' || scope === 'once'))
    throw new Refusal('invalid', 'rules requires the decision "approve" and the scope "job" or "always".');
  if (decision === 'deny') {
    call.deny(reason);
    return approval;
  }
  if (scope === 'always') {
    await saveRules(runtime, call, (rules ??= approval.suggested_rules));
    if (!isAwaitingApproval(call))
      throw new Refusal(
        'conflict',
        `The rules were saved, but ${address} was answered or withdrawn meanwhile.`,
      );
  }
  // A job keeps the config that it began with, so saved rules are added to it too.
  call.approve(scope !== 'once', rules);
  return approval;
}
