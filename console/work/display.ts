import Bot from '@lucide/svelte/icons/bot';
import Layers from '@lucide/svelte/icons/layers';
import ListChecks from '@lucide/svelte/icons/list-checks';
import MessageCircleQuestionMark from '@lucide/svelte/icons/message-circle-question-mark';
import MessageSquare from '@lucide/svelte/icons/message-square';
import Route from '@lucide/svelte/icons/route';
import Send from '@lucide/svelte/icons/send';
import SquareCheck from '@lucide/svelte/icons/square-check';
import SquareFunction from '@lucide/svelte/icons/square-function';
import Terminal from '@lucide/svelte/icons/terminal';
import Wrench from '@lucide/svelte/icons/wrench';
import Zap from '@lucide/svelte/icons/zap';
import type { Component } from 'svelte';
import type { ParkReason } from '../../machines/types.ts';
import type { Row, RowState } from '../../runtime/operations/queries/rows.ts';
import { escapeControls, humanize } from '../ui/format.ts';
import type { StateBadge } from '../ui/tones.ts';

/* The labels, tones and icons of work items, shared by all pages. */

export const STATE_BADGES: Record<RowState, StateBadge> = {
  running: { tone: 'running', label: 'Running' },
  parked: { tone: 'parked', label: 'Parked' },
  queued: { tone: 'queued', label: 'Queued' },
  kill_requested: { tone: 'stopping', label: 'Stopping' },
  succeeded: { tone: 'succeeded', label: 'Succeeded' },
  failed: { tone: 'failed', label: 'Failed' },
  cancelled: { tone: 'cancelled', label: 'Killed' },
};

export const PARK_REASON_LABELS: Record<ParkReason, { label: string; until: string }> = {
  approval: { label: 'Needs approval', until: 'a person approves or denies the call' },
  budget: { label: 'Needs budget', until: 'its budget has room, or is topped up' },
  paused: { label: 'Paused', until: 'it is resumed' },
  conflict: { label: 'Conflict', until: 'the conflict is resolved' },
  version: { label: 'Needs migration', until: 'the app has code that fits its snapshot' },
  reply: { label: 'Awaits reply', until: 'its question is answered' },
  queue_full: { label: 'Queue full', until: 'its target reads earlier messages' },
  backoff: { label: 'Backing off', until: 'its next retry' },
  join: { label: 'Joining', until: 'its batch ends, or a sub-agent reports' },
};

/** Undefined for a parallel machine, which has several top-level states. */
function describeTopState(value: NonNullable<Row['workflow_state']>): string | undefined {
  const [name, otherName] = typeof value === 'string' ? [value] : Object.keys(value);
  return name && !otherName ? humanize(name) : undefined;
}

export const isOpenQuestion = (row: Row): boolean => row.actor_kind === 'question' && row.state === 'parked';

export function getStateBadge(row: Row): StateBadge {
  const { tone, label } = STATE_BADGES[row.state];
  if (isOpenQuestion(row)) return { tone, label: 'Needs an answer' };
  if (row.parked_on) return { tone, label: PARK_REASON_LABELS[row.parked_on].label };
  if (row.exit_class?.endsWith('_timeout')) return { tone, label: 'Timed out' };
  // A delivery succeeds once its message is enqueued. Its receipt records whether the message was read.
  if (row.actor_kind === 'delivery' && row.state === 'succeeded') return { tone, label: 'Enqueued' };
  if (row.actor_kind === 'question' && row.state === 'succeeded') return { tone, label: 'Answered' };
  if (row.state !== 'running') return { tone, label };
  if (row.pause_requested) return { tone, label: 'Pausing' };
  if (row.wrapping_up) return { tone, label: 'Wrapping up' };
  if (row.workflow_state) return { tone, label: describeTopState(row.workflow_state) ?? label };
  return { tone, label: row.step ? humanize(row.step) : label };
}

const KIND_ICONS: Record<Row['actor_kind'], Component> = {
  agent: Bot,
  job: Zap,
  batch: Layers,
  task: SquareCheck,
  tool_call: Wrench,
  process: Terminal,
  workflow: Route,
  step: SquareFunction,
  delivery: Send,
  question: MessageCircleQuestionMark,
};

export function describeKind(row: Row): { icon: Component; label: string } {
  if (row.variant === 'plan') return { icon: ListChecks, label: 'Plan' };
  if (row.job_kind) return { icon: Zap, label: 'Job' };
  if (row.kind === 'turn') return { icon: MessageSquare, label: 'Turn' };
  return { icon: KIND_ICONS[row.actor_kind], label: humanize(row.actor_kind) };
}

/** Strips the `sub-agent:` prefix, which would push the task out of a narrow column. */
export const getDisplayName = ({ name }: { name: string }): string =>
  escapeControls(name.replace(/^sub-agent( \(\w+\))?: /, ''));

export const isAwaitingApproval = (row: Row): boolean =>
  row.kind === 'tool_call' && row.parked_on === 'approval';

export const isPaused = (row: Row): boolean => row.pause_requested || row.parked_on === 'paused';

const OPERATOR_PARK_REASONS = new Set<ParkReason | undefined>(['budget', 'conflict', 'version']);
/** The agent and the tool call above a question are also parked on `reply`, and are not counted. */
export const needsOperator = (row: Row): boolean =>
  isAwaitingApproval(row) ||
  OPERATOR_PARK_REASONS.has(row.parked_on) ||
  (row.parked_on === 'reply' && (row.actor_kind === 'question' || row.actor_kind === 'task'));

const SILENCE_THRESHOLD_MS = 120_000;

/** Whether `row` is running or stopping, and its subtree has had no activity for `SILENCE_THRESHOLD_MS`. */
export const isSilent = (row: Row, activeAt: number, now: number): boolean =>
  ((row.state === 'running' && row.actor_kind !== 'workflow') || row.state === 'kill_requested') &&
  now - activeAt > SILENCE_THRESHOLD_MS;

export const getElapsedMs = (row: Row, now: () => number): number =>
  (row.ended_at_unix_ms ?? now()) - row.started_at_unix_ms;
