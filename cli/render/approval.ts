import type { Approval } from '../../runtime/operations/commands/approvals.ts';
import { toSingleLine, quoteCommand } from '../terminal.ts';

/** Renders the requester, the workspace and the full command. */
export function renderApproval(approval: Approval): string {
  const { id, tool, subject, workspace, sandbox, lineage, cause, diff, suggested_rules } = approval;
  const requesters = lineage.map((work) => `${work.id} ${toSingleLine(work.name)}`).join(' → ');
  const request = `${id}  ${toSingleLine(tool)} in ${toSingleLine(workspace)} (${sandbox ? 'sandboxed' : 'no sandbox'})\n  asked by ${requesters}\n${quoteCommand(subject)}`;
  const rules = suggested_rules.map(toSingleLine).join(', ');
  return [
    request,
    diff && `  change:\n${quoteCommand(diff.trimEnd())}`,
    cause && !subject.startsWith(cause) && `  ${toSingleLine(cause)}`,
    rules && `  rules that would allow it: ${rules}`,
  ]
    .filter(Boolean)
    .join('\n');
}
