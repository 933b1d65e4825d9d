import {
  type ApprovalMode,
  parseRule,
  type PermissionRule,
  type PermissionsConfig,
  RuleText,
} from '../config/permission-rules.ts';
import type { Caller } from '../tree/caller.ts';
import { toHeadline } from '../lib/text.ts';
import { isAutoExecuted, isCredentialFile } from '../os/files/sensitive-paths.ts';
import type { ReadFilter } from '../os/files/types.ts';
import {
  allowsSensitivePaths,
  allowsSubject,
  type FileAccess,
  namesSensitivePath,
  type PermissionRequest,
  restricts,
  suggestFileRules,
  suggestSubjectRules,
} from './rule-matching.ts';

/** What one agent permits itself and its descendants. */
export interface Policy extends Readonly<Record<keyof PermissionsConfig, readonly PermissionRule[]>> {
  /** Undefined for a caller that is not an agent. */
  readonly agent?: string;
  readonly approval: ApprovalMode;
  /** The agent has a sandbox that no approval can lift. */
  readonly locksSandbox?: boolean;
}

/** The agent or token on whose behalf a tool is called. */
export interface Principal {
  readonly approval: ApprovalMode;
  /** The policies of an agent and its ancestors. Each must permit a call. Without them, `approval` decides. */
  readonly policies?: readonly Policy[] | undefined;
  /** The allow rules that approvals have added to the job. They extend every policy. */
  readonly jobRules?: readonly PermissionRule[];
  /** Set when a token calls the tool directly, with no agent in between. */
  readonly directCaller?: Caller;
}

export type PermissionDecision =
  | { decision: 'allow' }
  /** `cause` is set if a rule or the sandbox requires the approval, so that the subject does not explain it. */
  | { decision: 'ask'; reason: string; cause?: string }
  | { decision: 'deny'; reason: string };

/** Returns the reason if the check applies to `request`, and otherwise undefined. */
type Check = (request: PermissionRequest, policy: Policy, principal: Principal) => string | undefined;

/** Each of these accesses only its caller's own work or memories. */
const CLIENT_TOOLS = new Set([
  'sessions_spawn',
  'sessions_send',
  'list_active_agents',
  'read_agent_status',
  'read_agent_events',
  'read_agent_replies',
  'memory_store',
  'memory_search',
  'memory_forget',
]);

const denyClientCall: Check = ({ tool }, _policy, { directCaller }) =>
  directCaller?.role === 'client' && !CLIENT_TOOLS.has(tool)
    ? `A client token may not call "${toHeadline(tool)}" directly. Ask one of its agents, or call one of: ${[...CLIENT_TOOLS].join(', ')}.`
    : undefined;

const denyHiddenFile: Check = ({ file }) =>
  file?.isHidden ? "This call was denied: it names one of Troupe's own files." : undefined;

function describeFile({ paths: [resolved, ...aliases] }: FileAccess): string {
  return aliases.length === 0 ? `${resolved}` : `${resolved} (also reached as ${aliases.join(', ')})`;
}

const denyLeavingSandbox: Check = ({ command }, { locksSandbox, agent }) =>
  command?.leavesSandbox && locksSandbox
    ? `This call was denied: agent "${agent}" keeps every command in its sandbox. Omit unsandboxed.`
    : undefined;

const denyByRule: Check = (request, { deny, agent }) => {
  const rule = deny.find((rule) => restricts(rule, request, 'always'));
  return (
    rule &&
    `This call was denied by the rule "${rule.text}" of agent "${agent}". Do not try to do the same in another way.`
  );
};

/** A deny rule also asks, for a command whose expansions or syntax errors could hide a match. */
const askByRule: Check = (request, { ask, deny, agent }) => {
  const rule = [...ask, ...deny].find((rule) => restricts(rule, request, 'possibly'));
  const relation = rule && ask.includes(rule) ? 'is covered by the ask' : 'could match the deny';
  return rule && `This call ${relation} rule "${rule.text}" of agent "${agent}".`;
};

const askForAppCode: Check = ({ file }) =>
  file?.access === 'write' && file.isAppCode
    ? `Write ${describeFile(file)}, which Troupe executes as part of its app.`
    : undefined;

const askForSubject: Check = (request, { approval, allow }) =>
  request.subject === undefined ||
  (approval === 'sandbox' && request.isSandboxed) ||
  allowsSubject(allow, request)
    ? undefined
    : request.subject;

const askForAutoExecutedFile: Check = ({ file }, { allow }) =>
  file?.access === 'write' && !allowsSensitivePaths(allow, file, isAutoExecuted)
    ? `Write ${describeFile(file)}, which git, a shell, an editor or an agent runtime can execute.`
    : undefined;

const askForCredentialFile: Check = ({ file }, { allow }) =>
  file && !allowsSensitivePaths(allow, file, isCredentialFile)
    ? `${file.access === 'read' ? 'Read' : 'Write'} ${describeFile(file)}, which may hold credentials.`
    : undefined;

const DENY_CHECKS = [denyClientCall, denyHiddenFile, denyLeavingSandbox, denyByRule];
/** These apply unless the policy's `approval` is `auto`, or one of its allow rules covers the call. */
const DEFAULT_ASK_CHECKS = [askForSubject, askForAutoExecutedFile, askForCredentialFile];
const ALLOW: PermissionDecision = { decision: 'allow' };

function listPolicies({ approval, policies, jobRules = [] }: Principal): readonly Policy[] {
  const all = policies ?? [{ approval, allow: [], ask: [], deny: [] }];
  return jobRules.length === 0
    ? all
    : all.map((policy) => ({ ...policy, allow: [...policy.allow, ...jobRules] }));
}

const listAskingPolicies = (principal: Principal) =>
  listPolicies(principal).filter(({ approval }) => approval !== 'auto');

/** The permissions of the agent `name`, which are at most those of its `parent`. */
export function inheritPolicies(
  name: string,
  agent: { approval: ApprovalMode; sandbox: object | boolean; permissions?: PermissionsConfig | undefined },
  parent: Principal | undefined,
): Pick<Principal, 'approval' | 'policies'> {
  const { approval, sandbox, permissions: { allow = [], ask = [], deny = [] } = {} } = agent;
  const policies = [
    ...(parent ? listPolicies(parent).filter((policy) => policy.agent !== name) : []),
    {
      agent: name,
      approval,
      locksSandbox: sandbox !== false && approval !== 'sandbox',
      allow: allow.map(parseRule),
      ask: ask.map(parseRule),
      deny: deny.map(parseRule),
    },
  ];
  const strictest = (['ask', 'sandbox'] as const).find((mode) =>
    policies.some((policy) => policy.approval === mode),
  );
  return { approval: strictest ?? 'auto', policies };
}

export const canLeaveSandbox = (principal: Principal): boolean =>
  listPolicies(principal).every(({ locksSandbox }) => !locksSandbox);

/** Decides every tool call. A deny rule wins, then an ask rule, then an allow rule, then `approval`. */
export function checkPermission(request: PermissionRequest, principal: Principal): PermissionDecision {
  const findReason = (checks: Check[], policies: readonly Policy[]) => {
    for (const check of checks) {
      for (const policy of policies) {
        const reason = check(request, policy, principal);
        if (reason !== undefined) return reason;
      }
    }
    return undefined;
  };
  const policies = listPolicies(principal);
  const denial = findReason(DENY_CHECKS, policies);
  if (denial !== undefined) return { decision: 'deny', reason: denial };
  const cause = findReason([askForAppCode, askByRule], policies);
  if (cause !== undefined) return { decision: 'ask', reason: cause, cause };
  const reason = findReason(DEFAULT_ASK_CHECKS, listAskingPolicies(principal));
  if (reason === undefined) return ALLOW;
  return request.command?.leavesSandbox
    ? { decision: 'ask', reason, cause: 'This command asks to leave the sandbox.' }
    : { decision: 'ask', reason };
}

/** The policies that ask for `request` because they lack an allow rule. */
export const listUnsatisfiedPolicies = (request: PermissionRequest, principal: Principal): Policy[] =>
  listAskingPolicies(principal).filter((policy) =>
    DEFAULT_ASK_CHECKS.some((check) => check(request, policy, principal) !== undefined),
  );

/** The allow rules that would let `request` run with no approval. Empty if there are none. */
export function suggestRules(request: PermissionRequest, principal: Principal): string[] {
  const suggestions = listUnsatisfiedPolicies(request, principal).flatMap((policy) => [
    ...(askForSubject(request, policy, principal) === undefined
      ? []
      : (suggestSubjectRules(policy.allow, request) ?? [])),
    ...(request.file ? suggestFileRules(request.file) : []),
  ]);
  const rules = [...new Set(suggestions)].filter((rule) => RuleText.safeParse(rule).success);
  const jobRules = [...(principal.jobRules ?? []), ...rules.map(parseRule)];
  return checkPermission(request, { ...principal, jobRules }).decision === 'allow' ? rules : [];
}

/** The paths for which `checkPermission` allows `read_file`, in a form that can be sent to an executor. */
export function createReadFilter(principal: Principal): ReadFilter {
  const restrictions = listPolicies(principal).flatMap(({ ask, deny }) => [...ask, ...deny]);
  return {
    excludedGlobs: restrictions.flatMap((rule) => {
      if (rule.kind === 'read') return [rule.glob];
      return restricts(rule, { tool: 'read_file' }, 'always') ? ['**'] : [];
    }),
    credentialGlobs: listAskingPolicies(principal).map(({ allow }) =>
      allow.flatMap((rule) =>
        rule.kind === 'read' && namesSensitivePath(rule.glob, isCredentialFile) ? [rule.glob] : [],
      ),
    ),
  };
}
