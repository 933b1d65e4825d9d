import type { ExitClass, Outcome, Phase } from '../../../machines/types.ts';
import { NO_SPEND } from '../budget/spend.ts';
import type { JobKind, WorkKind, WorkRecord } from '../record.ts';
import type { Store } from '../../store/store.ts';

interface WorkTableRow {
  id: number;
  parent: number | null;
  root: number;
  kind: WorkKind;
  job: JobKind | null;
  owner: string | null;
  ref: string | null;
  name: string;
  started_at: number;
  state: Phase;
  attempt: number;
  active_at: number;
  ended_at: number | null;
  exit_class: ExitClass | null;
  data: string;
  result: string | null;
  spec: string;
}

type WorkDataColumn = Pick<
  WorkRecord,
  | 'progress'
  | 'stop'
  | 'budget'
  | 'attribution'
  | 'deadline'
  | 'caller'
  | 'approved'
  | 'variant'
  | 'user'
  | 'metadata'
>;

function toRecord(row: WorkTableRow): WorkRecord {
  const { id, parent, root, kind, job, owner, ref, name, state, attempt, exit_class: exitClass } = row;
  return {
    id,
    parent,
    root,
    kind,
    job,
    owner,
    ref,
    name,
    state,
    attempt,
    startedAt: row.started_at,
    activeAt: row.active_at,
    endedAt: row.ended_at,
    outcome: exitClass && { state: state as Outcome['state'], exitClass, text: row.result ?? '' },
    spec: JSON.parse(row.spec),
    spend: NO_SPEND,
    ...(JSON.parse(row.data) as WorkDataColumn),
  };
}

/** Returns the values of the mutable columns, in table order. */
function getMutableColumns(record: WorkRecord): unknown[] {
  const {
    progress,
    stop,
    budget,
    attribution,
    deadline,
    caller,
    approved,
    variant,
    user,
    metadata,
    outcome,
  } = record;
  const spend = record.spend === NO_SPEND ? undefined : record.spend;
  return [
    record.state,
    record.attempt,
    record.activeAt,
    record.endedAt,
    outcome?.exitClass ?? null,
    JSON.stringify({
      progress,
      spend,
      stop,
      budget,
      attribution,
      deadline,
      caller,
      approved,
      variant,
      user,
      metadata,
    }),
    outcome?.text ?? null,
  ];
}

/** The `work` table. `insert` and `update` write immediately, so call them from a `flush`. */
export class WorkTable {
  constructor(private readonly store: Store) {}

  insert(record: WorkRecord): void {
    const { id, parent, root, kind, job, owner, ref, name, startedAt, spec } = record;
    this.store
      .prepare('INSERT INTO work VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)')
      .run(
        id,
        parent,
        root,
        kind,
        job,
        owner,
        ref,
        name,
        startedAt,
        ...getMutableColumns(record),
        JSON.stringify(spec),
      );
  }

  update(record: WorkRecord): void {
    this.store
      .prepare(
        'UPDATE work SET state = ?, attempt = ?, active_at = ?, ended_at = ?, exit_class = ?, data = ?, result = ? WHERE id = ?',
      )
      .run(...getMutableColumns(record), record.id);
  }

  get(id: number): WorkRecord | undefined {
    const row = this.store.prepare<WorkTableRow>('SELECT * FROM work WHERE id = ?').get(id);
    return row && toRecord(row);
  }

  /** Lazily yields the records that match the SQL `clause`. */
  *selectWhere(clause: string, ...values: unknown[]): Generator<WorkRecord> {
    for (const row of this.store
      .prepare<WorkTableRow>(`SELECT * FROM work WHERE ${clause}`)
      .iterate(...values)) {
      yield toRecord(row);
    }
  }
}
