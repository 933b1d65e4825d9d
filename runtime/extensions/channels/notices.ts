import type { OperationContext } from '../../operations/context.ts';
import type { StoredEvent } from '../../tree/tables/event-log.ts';
import { truncateWithNote, toHeadline } from '../../lib/text.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { NoticeTopic } from './config.ts';

interface NoticeTemplate {
  topic: NoticeTopic;
  /** The phrase that follows the item's name. */
  verb: string;
  /** The payload field that holds the details. */
  field: string;
  /** The console page to link to. Defaults to the item's lineage page. */
  page?: string;
}

/** Keyed by event type. */
export const NOTICE_TEMPLATES: Partial<Record<string, NoticeTemplate>> = {
  approval_requested: { topic: 'approval', verb: 'waits for approval', field: 'subject', page: 'approvals' },
  question_asked: { topic: 'question', verb: 'asks', field: 'text', page: 'questions' },
  escalation_sent: { topic: 'escalation', verb: 'asks for help', field: 'text' },
  budget_exhausted: { topic: 'budget', verb: 'ran out of budget', field: 'reason' },
  agent_crashed: { topic: 'crash', verb: 'crashed', field: 'reason' },
};

/** The link holds no sign-in code: everyone in a chat can read it. */
export function formatNotice(
  runtime: OperationContext,
  template: NoticeTemplate,
  { payload }: StoredEvent,
  record: WorkRecord,
) {
  const { verb, field, page = `lineage/w${record.id}` } = template;
  const base = runtime.settings.config.public_url ?? runtime.url;
  return [
    `w${record.id} (${toHeadline(record.name)}) ${verb}:`,
    truncateWithNote(String(Reflect.get(payload, field)), 1000),
    ...(base === undefined ? [] : [new URL(`/#/${page}`, base).href]),
  ].join('\n');
}
