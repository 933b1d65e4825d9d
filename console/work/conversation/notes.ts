import type { EventPayloads } from '../../../machines/events.ts';
import type { LoggedEvent } from '../../../runtime/operations/queries/events.ts';
import {
  formatCompact,
  formatCost,
  formatDuration,
  formatPercent,
  pluralize,
  humanize,
} from '../../ui/format.ts';
import type { EventNote, Notes } from './note-types.ts';

export function describeUsage(usage: EventPayloads['usage_delta']): string {
  const cached = usage.cacheReadTokens + usage.cacheWriteTokens;
  return [
    `${formatCompact(usage.inputTokens + cached)} in${cached > 0 ? ` (${formatCompact(cached)} cached)` : ''}`,
    `${formatCompact(usage.outputTokens)} out`,
    formatCost(usage.costUsd) + (usage.estimated ? ', estimated' : ''),
  ].join(' · ');
}

const coreFormatters: Notes = {
  agent_started: ({ agent, model, pid, resumed }, { attempt }) => ({
    title: `${resumed ? 'Resumed' : 'Started'}${attempt > 1 ? ` as attempt ${attempt}` : ''}`,
    tone: attempt > 1 ? 'accent' : undefined,
    text: `${agent} on ${model}${pid === null ? '' : `, pid ${pid}`}`,
  }),
  context_loaded: ({ files, problems }) => ({
    title: 'Instructions and skills',
    tone: problems.length > 0 ? 'parked' : undefined,
    text: [files.join(', '), ...problems].join('\n').trim(),
  }),
  agent_exited: ({ exitClass, reason }) =>
    exitClass === 'completed'
      ? { title: 'Finished', tone: 'succeeded' }
      : { title: 'Failed', tone: 'failed', text: reason, facts: { 'Exit class': exitClass } },
  agent_killed: ({ reason }) => ({ title: 'Killed', tone: 'cancelled', text: reason }),
  agent_timeout: ({ reason }) => ({ title: 'Timed out', tone: 'failed', text: reason }),
  job_failed: ({ reason }) => ({ title: 'Failed', tone: 'failed', text: reason }),
  agent_crashed: (crash) => ({
    title: 'Crashed',
    tone: 'failed',
    text: crash.reason,
    facts: {
      'Exit class': crash.exitClass,
      'Exit code': crash.exitCode,
      Signal: crash.signal,
      'Last tool': crash.lastTool,
      Stderr: crash.stderrPath,
      Recovery: crash.recovery,
    },
    output: crash.stderrTail,
  }),
  agent_paused: () => ({ title: 'Paused', tone: 'parked' }),
  agent_resumed: () => ({ title: 'Resumed', tone: 'running' }),

  message_undelivered: ({ from, reason }) => ({
    title: `Undelivered from ${from}`,
    tone: 'failed',
    text: reason,
  }),

  usage_delta: (usage) => ({ title: 'Model call', text: describeUsage(usage) }),
  context_usage: ({ tokens, pct }) => ({
    title: 'Context',
    text: `${formatCompact(tokens)} tokens, ${formatPercent(pct)}`,
  }),
  wrap_up_requested: ({ pct }) => ({
    title: 'Asked to wrap up',
    tone: 'parked',
    text: pct === null ? undefined : `Context is at ${formatPercent(pct)}.`,
  }),
  correction_requested: ({ defect, attempt, text }) => ({
    title: `Correction ${attempt}: ${defect.replace('_', ' ')}`,
    tone: 'parked',
    text,
  }),
  retry_started: ({ retry, delayMs, error, model }) => ({
    title: `Retry ${retry}`,
    tone: 'parked',
    text: error,
    facts: { Model: model, Wait: formatDuration(delayMs) },
  }),
  retry_finished: ({ retries, success }) => ({
    title: `${success ? 'Recovered' : 'Gave up'} after ${pluralize(retries, 'retry', 'retries')}`,
    tone: success ? 'succeeded' : 'failed',
  }),
  compaction_started: ({ messages }) => ({ title: `Summarising ${pluralize(messages, 'message')}` }),
  compaction_finished: ({ success, summary }) =>
    success ? { title: 'Summarised', output: summary } : { title: 'The summary failed', tone: 'failed' },
  budget_exhausted: ({ reason }) => ({ title: 'Out of budget', tone: 'parked', text: reason }),
  budget_raised: ({ byUsd, budgetUsd }) => ({
    title: 'Topped up',
    text: `by ${formatCost(byUsd)} to ${formatCost(budgetUsd)}`,
  }),

  batch_started: ({ members, lanes }) => ({
    title: 'Started',
    text: pluralize(members, 'member') + (lanes === null ? '' : ` on ${pluralize(lanes, 'lane')}`),
  }),
  batch_finished: ({ summary }) => ({ title: 'Ended', text: summary }),
  process_started: ({ pid, command }) => ({ title: `Started as pid ${pid}`, output: command }),
  process_exited: ({ exitCode, signal, output }) => ({
    title: signal ? `Ended by ${signal}` : `Exited with ${exitCode}`,
    tone: exitCode === 0 ? 'succeeded' : 'failed',
    output,
  }),
};

/** A page adds formatters for its own event types in a `notes.ts`. */
const pageFormatters = import.meta.glob<Notes>('../../pages/*/notes.ts', { eager: true, import: 'default' });
const formatters = Object.assign({}, coreFormatters, ...Object.values(pageFormatters)) as Notes;

/** The fallback for event types without a formatter: the type name and the payload's fields. */
function describeUnknownEvent({ type, payload }: LoggedEvent): EventNote {
  const fields = Object.entries(payload).filter(([name, value]) => name !== 'text' && value !== null);
  return {
    title: humanize(type),
    tone: type.endsWith('_failed') ? 'failed' : undefined,
    text: 'text' in payload ? String(payload.text) : undefined,
    facts: Object.fromEntries(
      fields.map(([name, value]) => [name, typeof value === 'string' ? value : JSON.stringify(value)]),
    ),
  };
}

export const describeEvent = (event: LoggedEvent): EventNote =>
  formatters[event.type]?.(event.payload as never, event) ?? describeUnknownEvent(event);
