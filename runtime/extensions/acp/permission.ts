import { relative, resolve } from 'node:path';
import type { PermissionOption, RequestPermissionOutcome, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { z } from 'zod';
import type { Outcome } from '../../../machines/types.ts';
import type { FileAccess } from '../../work/rule-matching.ts';
import { defineTool } from '../../work/tool.ts';
import type { ToolHost } from '../../work/types.ts';
import { isAppCode } from '../../os/files/app-code.ts';
import { resolveSymlinks, isHidden } from '../../os/files/workspace.ts';
import { quoteWord } from '../../os/shell/command-pattern.ts';
import { ToolCallWork } from '../../work/tool-call.ts';

/** An ACP agent's only tool. It has no effect: the program performs the action once the call is approved. */
const permissionTool = defineTool({
  name: 'permission',
  description: 'Lets an ACP agent do what it has asked to do.',
  input: z.object({ subject: z.string(), script: z.string().optional() }),
  approval: ({ subject }) => subject,
  runsInSandbox: true,
  getCommand: ({ script }) => (script === undefined ? undefined : { script }),
  run: () => 'Allowed.',
});

export const ACP_TOOLS = new Map([[permissionTool.name, permissionTool]]);

type ApprovalResult = Pick<Outcome, 'state' | 'text'>;

const WITHDRAWN: ApprovalResult = { state: 'cancelled', text: '' };

/** Requests approval under the policy of `host`. The request is withdrawn when `signal` aborts. */
export async function requestApproval(
  host: ToolHost,
  callId: string,
  subject: string,
  signal: AbortSignal,
  file?: FileAccess,
  script?: string,
): Promise<ApprovalResult> {
  if (signal.aborted || host.isStopRequested) return WITHDRAWN;
  const call = ToolCallWork.create(
    host,
    { callId, tool: permissionTool.name, args: { subject, script } },
    file,
  );
  call.start();
  // A shutdown stops the call's actor, so the wait must end on `signal` alone.
  await call
    .waitForEnd(signal)
    .catch(() => host.runtime.isClosing || call.cancel('The request was withdrawn.'));
  return call.record.outcome ?? WITHDRAWN;
}

/** The paths that the program declares for `call`, resolved like those of a file tool. */
export function resolveFileAccess({ workspace, runtime }: ToolHost, call: ToolCallUpdate): FileAccess {
  const root = resolveSymlinks(workspace);
  const diffs = call.content?.filter((content) => content.type === 'diff') ?? [];
  const resolved = [...(call.locations ?? []), ...diffs].map(({ path }) =>
    resolveSymlinks(resolve(root, path)),
  );
  return {
    access: call.kind === 'read' || call.kind === 'search' ? 'read' : 'write',
    paths: resolved.map((path) => relative(root, path)),
    isHidden: resolved.some((path) => isHidden(path, root, runtime.hiddenPaths)),
    isAppCode: resolved.some((path) => isAppCode(path)),
  };
}

const ExecuteInput = z.object({ command: z.union([z.string(), z.array(z.string())]) });

/** The Bash script that the program declares for `call`, if it is a command. */
export function getScript({ kind, rawInput }: ToolCallUpdate): string | undefined {
  const command = kind === 'execute' ? ExecuteInput.safeParse(rawInput).data?.command : undefined;
  return Array.isArray(command) ? command.map(quoteWord).join(' ') : command;
}

/** Includes every reported detail, since a job-scoped approval covers all calls with the same subject. */
export function formatApprovalSubject({ title, kind, rawInput, locations, content }: ToolCallUpdate): string {
  const details = [rawInput ?? content, locations].filter((detail) => Object.keys(detail ?? {}).length > 0);
  return [title ?? kind ?? 'A tool call', ...details.map((detail) => JSON.stringify(detail))].join('\n');
}

/** Never selects `allow_always`: the program would persist it and stop requesting permission. */
export function chooseOption(options: PermissionOption[], result: ApprovalResult): RequestPermissionOutcome {
  const expectedKind = { succeeded: 'allow_once', failed: 'reject_once', cancelled: null }[result.state];
  const option = options.find(({ kind }) => kind === expectedKind);
  return option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' };
}
