import type { ScheduleDefinition, ScheduleTiming } from '../../../runtime/extensions/schedules/definition.ts';
import { getLargestUnit, UNIT_SECONDS } from './display.ts';

/** Formats `date` as the value of a `datetime-local` input. */
const toLocalInputValue = (date: Date) =>
  new Date(+date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);

/** The form state of a definition. It has every field, so switching an option loses no input. */
export function toDraft(from: Partial<ScheduleDefinition> = {}) {
  const seconds = from.every_seconds ?? UNIT_SECONDS.hour;
  return {
    name: from.name ?? '',
    timingKind: from.at ? 'at' : from.every_seconds ? 'every' : 'cron',
    cron: from.cron ?? '0 9 * * mon-fri',
    timezone: from.timezone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
    amount: seconds / UNIT_SECONDS[getLargestUnit(seconds)],
    unit: getLargestUnit(seconds),
    at: from.at ? toLocalInputValue(new Date(from.at)) : '',
    actionKind: from.workflow ? 'workflow' : from.command === undefined ? 'agent' : 'shell',
    workflow: from.workflow ?? '',
    input: from.input === undefined ? '' : JSON.stringify(from.input, null, 2),
    message: from.message ?? '',
    command: from.command ?? '',
    agent: from.agent ?? '',
    budget: from.budget_usd ?? null,
    timeout: from.timeout_seconds ?? null,
    on_missed: from.on_missed ?? 'run_once',
    on_overlap: from.on_overlap ?? 'skip',
    deliver: from.deliver ? `${from.deliver.channel} ${from.deliver.recipient}` : '',
  };
}
type ScheduleDraft = ReturnType<typeof toDraft>;

export function toTiming({ timingKind, cron, timezone, amount, unit, at }: ScheduleDraft): ScheduleTiming {
  if (timingKind === 'cron') return { cron, timezone };
  if (timingKind === 'every') return { every_seconds: amount * UNIT_SECONDS[unit] };
  return { at: at && new Date(at).toISOString() };
}

function parseInput(text: string): unknown {
  try {
    return text.trim() === '' ? undefined : JSON.parse(text);
  } catch (error) {
    throw new Error(`The input is not valid JSON: ${(error as Error).message}`, { cause: error });
  }
}

function toAction({ actionKind, message, command, agent, workflow, input, budget }: ScheduleDraft) {
  if (actionKind === 'shell') return { command };
  const action =
    actionKind === 'workflow'
      ? { workflow, input: parseInput(input) }
      : { message, agent: agent || undefined };
  return { ...action, budget_usd: budget ?? undefined };
}

export function toDefinition(draft: ScheduleDraft): ScheduleDefinition {
  const { name, timeout, on_missed, on_overlap } = draft;
  const [, channel, recipient] = /^(\S+) (.+)/.exec(draft.deliver) ?? [];
  return {
    name,
    ...toTiming(draft),
    ...toAction(draft),
    timeout_seconds: timeout ?? undefined,
    on_missed,
    on_overlap,
    deliver: channel && recipient ? { channel, recipient } : undefined,
  };
}
