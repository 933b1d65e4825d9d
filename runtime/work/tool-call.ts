import { PREVIEW_LENGTH } from '../../machines/events.ts';
import { type ToolCallEvent, toolCallMachine, type ToolCallPort } from '../../machines/tool-call.ts';
import { createFailure, type Outcome, type Stop, createSuccess } from '../../machines/types.ts';
import { parseRule, type PermissionRule } from '../config/permission-rules.ts';
import {
  checkPermission,
  listUnsatisfiedPolicies,
  type PermissionDecision,
  type Principal,
  suggestRules,
} from './permissions.ts';
import type { FileAccess, PermissionRequest } from './rule-matching.ts';
import { truncate, truncateWithNote, toHeadline } from '../lib/text.ts';
import { validateCall } from './tool.ts';
import type { ToolHost, WorkContext } from './types.ts';
import { isAwaitingProcessPermit } from './process.ts';
import type { WorkRecord } from '../tree/record.ts';
import { Work } from '../tree/work.ts';

interface ToolCallSpec {
  callId: string;
  tool: string;
  args: unknown;
}

interface ToolCallProgress {
  /** The command or arguments to approve, for a tool that defines `approval`. */
  subject?: string | undefined;
  /** The file that it would use, as its executor resolved it. */
  file?: FileAccess | undefined;
  /** The change that a write would make, while it awaits approval. */
  diff?: string | undefined;
  approved?: boolean;
  /** Committed before the tool runs, so that recovery does not run it again. */
  started?: boolean;
}

export type ToolCallRecord = WorkRecord<ToolCallSpec, ToolCallProgress>;

const OUTCOME_UNKNOWN =
  'Troupe restarted while this call was running, so its outcome is unknown. It was not run again, and any process it left was ended. Check its effects before you repeat it.';

const MAX_DIFF_LENGTH = 32_000;
/** Marks an entry of a root's `approved` as an allow rule. No tool name contains a colon. */
const RULE_PREFIX = 'rule:';

/** Keyed by a root's `approved`, which is replaced when it changes. */
const jobRulesCache = new WeakMap<string[], PermissionRule[]>();
const parseJobRules = (approved: string[]) =>
  approved
    .filter((entry) => entry.startsWith(RULE_PREFIX))
    .map((entry) => parseRule(entry.slice(RULE_PREFIX.length)));

/** Unwinds a tool that has had no effect yet, and is run again once a person approves. */
class ApprovalRequired extends Error {}

declare module '../tree/work.ts' {
  interface WorkTypes {
    tool_call: ToolCallWork;
  }
}

export class ToolCallWork
  extends Work<ToolCallSpec, ToolCallProgress, ToolCallEvent, WorkContext>
  implements ToolCallPort
{
  declare readonly parent: ToolHost;

  /** Throws a `Refusal` if `host` has no tool `spec.tool`, or `spec.args` is invalid. */
  static create(host: ToolHost, spec: ToolCallSpec, file?: FileAccess): ToolCallWork {
    const { tool, args } = validateCall(host.permissions, spec.tool, spec.args);
    const subject = tool.approval?.(args);
    const name = subject === undefined ? tool.name : `${tool.name}: ${toHeadline(subject)}`;
    const progress = { subject, file };
    const record = host.runtime.tree.createRecord(host, { kind: 'tool_call', name, spec, progress });
    return new ToolCallWork(host.runtime, record, host).spawn();
  }

  protected get machine() {
    return toolCallMachine;
  }

  get host(): ToolHost {
    return this.parent;
  }

  /** False while its host waits for a worker or a node on its behalf. */
  override get hasEffectInFlight(): boolean {
    return super.hasEffectInFlight && (this.record.progress.started || this.host.waitReason === undefined);
  }

  needsApproval(): boolean {
    const { approved, file } = this.record.progress;
    if (approved || (!file && this.#tool?.resolvesFile) || this.#permission.decision !== 'ask') return false;
    return !this.root.record.approved?.includes(this.#approvalKey);
  }

  /** The host's permissions, with the rules that approvals have added to the job. */
  get principal(): Principal {
    const { permissions } = this.host;
    const { approved } = this.root.record;
    if (!approved) return permissions;
    const jobRules = jobRulesCache.getOrInsertComputed(approved, parseJobRules);
    return { approval: permissions.approval, policies: permissions.policies, jobRules };
  }

  /** What an approval request shows besides its subject. */
  get details() {
    const request = this.#request;
    const permission = this.#permission;
    // A rule can name only a registered tool, which the tool of an ACP agent is not.
    const canAddRule = !!request.command || this.runtime.tools.has(request.tool);
    return {
      isSandboxed:
        !!this.host.permissions.sandbox && !this.#tool?.unsandboxed && !request.command?.leavesSandbox,
      cause: permission.decision === 'ask' ? permission.cause : undefined,
      suggestedRules: canAddRule ? suggestRules(request, this.principal) : [],
    };
  }

  /** The agents in its lineage whose config lacks an allow rule for it. */
  listAskingAgents(): string[] {
    return listUnsatisfiedPolicies(this.#request, this.host.permissions).flatMap(({ agent }) => agent ?? []);
  }

  /** The untruncated text of the approval request. */
  get subject(): string {
    const { spec, progress } = this.record;
    const permission = this.#permission;
    if (progress.subject !== undefined || permission.decision !== 'ask') return progress.subject ?? '';
    return `${permission.reason}\n${JSON.stringify(spec.args)}`;
  }

  /** For a tool that resolves its file only at run time. Throws unless access to `file` is permitted. */
  async requirePermission(file: FileAccess, getDiff?: () => Promise<string | undefined>): Promise<void> {
    const { progress } = this.record;
    // The approval id is the call's id, so a retried first decision could also approve a second request.
    if (progress.approved)
      throw new Error('The path resolves to a different file than was approved, so the call was not run.');
    progress.file = file;
    this.#throwIfDenied();
    if (!this.needsApproval()) return;
    const diff = await getDiff?.();
    // An approval of another call may have covered this one meanwhile.
    if (!this.needsApproval()) return;
    progress.diff = diff && truncateWithNote(this.runtime.redactor.redact(diff), MAX_DIFF_LENGTH);
    throw new ApprovalRequired();
  }

  requestApproval(): void {
    const subject = truncate(this.subject, PREVIEW_LENGTH.text);
    this.host.log('approval_requested', { ...this.#approvalIds, subject });
  }

  /** With `forJob`, the same command, and any that `rules` allow, needs no approval in this job again. */
  approve(forJob: boolean, rules: readonly string[] = []): void {
    this.record.progress.approved = true;
    this.host.log('approval_decided', { ...this.#approvalIds, decision: 'approved' });
    this.send({ type: 'APPROVE' });
    if (!forJob) return;
    const { record } = this.root;
    record.approved = [
      ...(record.approved ?? []),
      this.#approvalKey,
      ...rules.map((rule) => RULE_PREFIX + rule),
    ];
    this.root.markDirty();
    for (const work of this.root.getSubtree())
      if (isAwaitingApproval(work) && !work.needsApproval()) work.approve(false);
  }

  deny(reason: string | undefined): void {
    this.host.log('approval_decided', { ...this.#approvalIds, decision: 'denied' });
    this.send({ type: 'DENY', reason: `An operator denied this call${reason ? `: ${reason}` : '.'}` });
  }

  execute(): void {
    this.runEffect(async (signal) => {
      const { tool, args } = validateCall(
        this.host.permissions,
        this.record.spec.tool,
        this.record.spec.args,
      );
      this.#throwIfDenied();
      await (tool.repeatable ? this.blockDuringDrain(signal) : this.#commitIntent(signal));
      signal.throwIfAborted();
      try {
        const result = await tool.run(args, this);
        return {
          type: 'END',
          outcome: createSuccess(typeof result === 'string' ? result : JSON.stringify(result)),
        };
      } catch (error) {
        if (!(error instanceof ApprovalRequired)) throw error;
        this.record.progress.started = false;
        return { type: 'ASK' };
      }
    });
  }

  override abort(stop: Stop): void {
    if (this.parkedOn === 'approval')
      this.host.log('approval_decided', { ...this.#approvalIds, decision: 'withdrawn' });
    super.abort(stop);
  }

  override recover(): void {
    // A command that was still waiting for a process slot has had no effect.
    if (this.children.values().some(isAwaitingProcessPermit)) this.record.progress.started = false;
    const { progress, spec } = this.record;
    if (progress.started && !this.runtime.tools.get(spec.tool)?.repeatable)
      this.send({ type: 'END', outcome: createFailure('unknown', OUTCOME_UNKNOWN) });
    // A live host starts its calls when it resumes, so a pause delays everything but approval requests.
    else if (!this.host.isLive || this.needsApproval()) this.start();
  }

  protected override onEnded(outcome: Outcome): void {
    this.record.progress.diff = undefined;
    // The host stores the untruncated result.
    this.record.outcome = { ...outcome, text: truncate(outcome.text, PREVIEW_LENGTH.text) };
  }

  /** Does all waiting before the commit, since recovery reports the outcome of a started call as unknown. */
  async #commitIntent(signal: AbortSignal): Promise<void> {
    await (await this.host.executor()).waitUntilReady?.(signal);
    await this.blockDuringDrain(signal);
    signal.throwIfAborted();
    this.record.progress.started = true;
    this.markDirty();
    await this.runtime.store.committed(signal);
  }

  get #tool() {
    return this.host.permissions.tools.get(this.record.spec.tool);
  }

  get #request(): PermissionRequest {
    const { spec, progress } = this.record;
    const { host } = this;
    const tool = this.#tool;
    const command = tool?.getCommand?.(validateCall(host.permissions, spec.tool, spec.args).args);
    const hasSandbox = host.permissions.sandbox !== false;
    const leavesSandbox = hasSandbox && !!command?.leavesSandbox;
    return {
      tool: spec.tool,
      subject: progress.subject,
      file: progress.file,
      command: command && { script: command.script, leavesSandbox },
      isSandboxed: hasSandbox && !leavesSandbox && !!tool?.runsInSandbox,
      getWorkspace: () => host.workspace,
    };
  }

  get #permission(): PermissionDecision {
    return checkPermission(this.#request, this.principal);
  }

  #throwIfDenied(): void {
    const permission = this.#permission;
    if (permission.decision === 'deny') throw new Error(permission.reason);
  }

  get #approvalIds() {
    return { callId: this.record.spec.callId, approvalId: `w${this.id}` };
  }

  get #approvalKey(): string {
    const { tool, command } = this.#request;
    return `${command?.leavesSandbox ? 'unsandboxed:' : ''}${tool} ${this.subject}`;
  }
}

export const isAwaitingApproval = (work: Work): work is ToolCallWork =>
  work.is('tool_call') && work.parkedOn === 'approval';

/** Logs a call on its host. `input` is the arguments as JSON text. */
export function logToolCall(host: Work, callId: string, tool: string, input: string): void {
  const path =
    /"path"\s*:\s*"((?:[^"\\]|\\.){0,200})/.exec(truncate(input, PREVIEW_LENGTH.text))?.[1] ?? null;
  host.log('tool_call', { callId, tool, path, argsPreview: truncate(input, PREVIEW_LENGTH.tool) });
}

/** The result that the caller receives for an ended call. */
export function toToolResult(
  call: ToolCallWork,
  { state, text }: Outcome,
): { text: string; isError: boolean } {
  if (state !== 'cancelled') return { text, isError: state === 'failed' };
  const warning = call.isCancelUnconfirmed
    ? ' Its server did not confirm that it stopped, so check its effects.'
    : '';
  return { text: `This call was stopped before it finished. ${text}${warning}`, isError: true };
}

/** Logs and returns the result of a call whose host has no transcript. */
export function logToolResult(call: ToolCallWork, outcome: Outcome): { text: string; isError: boolean } {
  const { callId, tool } = call.record.spec;
  const { text, isError } = toToolResult(call, outcome);
  call.host.log('tool_result', {
    callId,
    tool,
    summary: truncate(text, PREVIEW_LENGTH.tool),
    isError,
    messageId: null,
  });
  return { text, isError };
}
