import type { LogEvent } from '../../machines/events.ts';
import type { LoggedEvent } from '../../runtime/operations/queries/events.ts';
import type { Detail } from '../../runtime/operations/queries/tasks.ts';
import { formatTime, formatCost, formatDuration } from '../format.ts';
import { indent } from '../terminal.ts';

const formatPreview = ({ text, truncated }: { text: string; truncated: boolean }) =>
  truncated ? `${text}…` : text;

/** Formats each non-empty field as a `name: value` line. */
const formatFields = (fields: Record<string, string | number | null>) =>
  Object.entries(fields)
    .flatMap(([name, value]) => (value ? `\n${name}: ${value}` : []))
    .join('');

/** Formats the event's payload. */
export function summarizeEvent({ type, payload }: LogEvent): string {
  switch (type) {
    case 'agent_started':
      return `${payload.agent} on ${payload.model}, ${payload.mode} mode${payload.pid ? `, pid ${payload.pid}` : ''}${payload.resumed ? ', resumed' : ''}`;
    case 'agent_exited':
    case 'agent_killed':
    case 'agent_timeout':
    case 'job_failed':
    case 'workflow_ended':
      return `${payload.exitClass}: ${payload.reason}`;
    case 'agent_crashed':
      return `${payload.exitClass}: ${payload.reason}${formatFields({
        'exit code': payload.exitCode,
        signal: payload.signal,
        'last tool': payload.lastTool,
        recovery: payload.recovery,
        stderr: payload.stderrPath,
        'stderr ends': payload.stderrTail,
      })}`;
    case 'context_loaded':
      return [payload.files.join(', '), ...payload.problems].join('\n').trim();
    case 'prompt_sent':
    case 'assistant_message':
    case 'wrap_up_requested':
    case 'correction_requested':
      return formatPreview(payload);
    case 'tool_call':
      return `${payload.tool} ${payload.argsPreview}`;
    case 'tool_result':
      return `${payload.tool}${payload.isError ? ' failed' : ''}: ${payload.summary}`;
    case 'approval_requested':
      return `${payload.approvalId}; "troupe approvals" shows the whole command`;
    case 'approval_decided':
      return `${payload.approvalId} ${payload.decision}`;
    case 'question_asked':
      return `${payload.questionId}: ${payload.text}`;
    case 'question_closed':
      return `${payload.questionId} ${payload.answer === null ? 'withdrawn' : `answered by ${payload.answeredBy}: ${payload.answer}`}`;
    case 'message_queued':
      return `from ${payload.from} (${payload.mode}): ${payload.text}`;
    case 'message_delivered':
      return `from ${payload.from}: ${formatPreview(payload)}`;
    case 'message_undelivered':
      return `from ${payload.from}: ${payload.reason}`;
    case 'usage_delta':
      return `${payload.inputTokens} in, ${payload.outputTokens} out, ${formatCost(payload.costUsd)}${payload.estimated ? ' (estimated)' : ''}`;
    case 'context_usage':
      return `${payload.tokens} tokens${payload.pct === null ? '' : `, ${payload.pct}% of the window`}`;
    case 'retry_started':
      return `${payload.model}, retry ${payload.retry} in ${formatDuration(payload.delayMs)}: ${payload.error}`;
    case 'budget_exhausted':
    case 'workflow_parked':
      return payload.reason;
    case 'budget_raised':
      return `by ${formatCost(payload.byUsd)} to ${formatCost(payload.budgetUsd)}`;
    case 'workflow_started':
      return `${payload.workflow}, version ${payload.version}${payload.resumed ? ', resumed' : ''}`;
    case 'workflow_transition':
      return `${payload.event} -> ${JSON.stringify(payload.value)}${payload.detail ? `\n${payload.detail}` : ''}`;
    case 'batch_finished':
      return payload.summary;
    case 'process_started':
      return `pid ${payload.pid}: ${payload.command}`;
    case 'process_exited':
      return `${payload.signal ?? `exit code ${payload.exitCode}`}\n${payload.output}`;
    default:
      return Object.entries(payload)
        .filter(([, value]) => value !== null)
        .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
        .join(' ');
  }
}

/** Renders a log entry. Continuation lines are indented, so that model text cannot spoof an entry. */
export function renderEvent(event: LoggedEvent, heading = formatTime(event.ts)): string {
  const attempt = event.attempt > 1 ? `#${event.attempt} ` : '';
  const [first = '', ...rest] = summarizeEvent(event).trimEnd().split(/\r?\n/);
  const line = `${heading}  ${(attempt + event.type).padEnd(18)}  ${first}`.trimEnd();
  return rest.length === 0 ? line : `${line}\n${indent(rest.join('\n'), ' '.repeat(heading.length + 22))}`;
}

/** Describes a failed or cancelled item. */
export const describeFailure = ({ id, state, exit_class, error }: Detail): string =>
  `${id} ${state === 'failed' ? `failed (${exit_class})` : 'was cancelled'}: ${error}`;
