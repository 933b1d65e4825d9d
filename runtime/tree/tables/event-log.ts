import type { EventPayloads, EventType, LogEvent } from '../../../machines/events.ts';
import type { Redactor } from '../../lib/redaction.ts';
import type { WorkRecord } from '../record.ts';
import { BulkInsert } from '../../store/bulk-insert.ts';
import { Counter } from '../../store/counter.ts';
import type { Store } from '../../store/store.ts';

export type StoredEvent = LogEvent & { seq: number; work: number; attempt: number; ts: number };

type EventTableRow = Omit<StoredEvent, 'payload'> & { payload: string };

const INSERT = new BulkInsert('events', 7);

/** The events that diagnostics lists, in addition to the end of an agent or workflow that failed. */
const FAILURE_EVENTS = new Set<EventType>([
  'agent_crashed',
  'agent_timeout',
  'job_failed',
  'workflow_parked',
  'retry_started',
  'merge_failed',
  'review_failed',
  'bridge_failed',
  'task_failed',
]);

const isFailure = (event: LogEvent) =>
  FAILURE_EVENTS.has(event.type) ||
  (event.type === 'workflow_ended' && event.payload.state === 'failed') ||
  (event.type === 'agent_exited' && event.payload.exitClass !== 'completed');

/** The `events` table: one totally ordered log for all work items. */
export class EventLog {
  /** Called as an event is appended, so what a listener writes shares the event's commit. */
  readonly listeners = new Set<(event: StoredEvent, record: WorkRecord) => void>();
  readonly #seq: Counter;

  constructor(
    private readonly store: Store,
    private readonly redactor: Redactor,
  ) {
    this.#seq = new Counter(store, 'seq');
  }

  /** The last allocated sequence number. Its event may not be committed yet. */
  get lastSeq(): number {
    return this.#seq.last;
  }

  append<Type extends EventType>(record: WorkRecord, type: Type, payload: EventPayloads[Type]): void {
    const { id: work, attempt, activeAt: ts } = record;
    const unredacted = JSON.stringify(payload);
    const json = this.redactor.redactJson(unredacted);
    if (json !== unredacted) payload = JSON.parse(json) as EventPayloads[Type];
    const event = { seq: this.#seq.next(), work, attempt, ts, type, payload } as StoredEvent;
    this.store.append(INSERT, event.seq, work, attempt, ts, type, isFailure(event) ? 1 : null, json);
    for (const listener of this.listeners) listener(event, record);
  }

  /** Lazily yields the events that match the SQL `clause`. */
  *selectWhere(clause: string, ...values: unknown[]): Generator<StoredEvent> {
    const select = this.store.prepare<EventTableRow>(
      `SELECT seq, work, attempt, ts, type, payload FROM events WHERE ${clause}`,
    );
    for (const row of select.iterate(...values)) {
      yield { ...row, payload: JSON.parse(row.payload) as unknown } as StoredEvent;
    }
  }
}
