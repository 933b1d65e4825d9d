import { Counter } from '../../store/counter.ts';
import type { Store } from '../../store/store.ts';
import type { FileChange, FileState } from './file-state.ts';

export const migrations = [
  `CREATE TABLE checkpoint_steps (
     id INTEGER PRIMARY KEY, root INTEGER NOT NULL, step TEXT NOT NULL, is_open INTEGER NOT NULL, error TEXT
   );
   CREATE INDEX checkpoint_steps_root ON checkpoint_steps (root);
   CREATE INDEX checkpoint_steps_open ON checkpoint_steps (id) WHERE is_open;
   CREATE TABLE checkpoint_changes (
     step INTEGER NOT NULL, id INTEGER NOT NULL, change TEXT NOT NULL, is_undone INTEGER NOT NULL DEFAULT 0,
     PRIMARY KEY (step, id)
   ) WITHOUT ROWID;
   CREATE INDEX checkpoint_changes_id ON checkpoint_changes (id);`,
];

/** A command, a file write or an external agent's prompt, during which files can change. */
export interface Step {
  id: number;
  /** The ids of its work item and of that item's ancestors, ending with the root. */
  lineage: number[];
  name: string;
  workspace: string;
  startedAt: number;
  /** The only file that it writes. Undefined if it can write any. */
  path?: string | undefined;
  /** True if a change during it is not evidence that it made the change, as for a background command. */
  isUncertain?: boolean | undefined;
}

export type StoredStep = Step & { isOpen: boolean; error: string | null };

interface AttributedChange extends FileChange {
  /** The number of steps that could have made it. Each has a row with the same change id. */
  stepCount: number;
  /** True if something other than those steps could have made it. */
  isUncertain: boolean;
}

export type StoredChange = AttributedChange & { id: number; step: number; isUndone: boolean };

const IN_LIST = 'IN (SELECT value FROM json_each(?))';

export class CheckpointTables {
  readonly ids: Counter;

  constructor(private readonly store: Store) {
    this.ids = new Counter(store, 'checkpoint');
  }

  /** A step with an `error` has no checkpoint, and is inserted closed. */
  insertStep(step: Step, error: string | null = null): void {
    const values = [step.id, step.lineage.at(-1), JSON.stringify(step), Number(error === null), error];
    this.store.write('INSERT INTO checkpoint_steps VALUES (?, ?, ?, ?, ?)', ...values);
  }

  updateStep(step: Step): void {
    this.store.write('UPDATE checkpoint_steps SET step = ? WHERE id = ?', JSON.stringify(step), step.id);
  }

  /** A step that changed nothing is deleted. */
  closeStep(id: number, error: string | null): void {
    this.store.write('UPDATE checkpoint_steps SET is_open = 0, error = ? WHERE id = ?', error, id);
    this.store.write(
      `DELETE FROM checkpoint_steps WHERE id = ? AND error IS NULL
       AND NOT EXISTS (SELECT 1 FROM checkpoint_changes WHERE step = checkpoint_steps.id)`,
      id,
    );
  }

  insertChange(change: FileChange, steps: Step[], isUncertain: boolean): void {
    const id = this.ids.next();
    const json = JSON.stringify({ ...change, stepCount: steps.length, isUncertain });
    for (const step of steps)
      this.store.write('INSERT INTO checkpoint_changes VALUES (?, ?, ?, 0)', step.id, id, json);
  }

  markUndone(changeIds: number[]): void {
    this.store.write(
      `UPDATE checkpoint_changes SET is_undone = 1 WHERE id ${IN_LIST}`,
      JSON.stringify(changeIds),
    );
  }

  listSteps(condition: string, ...values: unknown[]): StoredStep[] {
    return this.store
      .prepare<{ step: string; is_open: number; error: string | null }>(
        `SELECT step, is_open, error FROM checkpoint_steps WHERE ${condition} ORDER BY id`,
      )
      .all(...values)
      .map(({ step, is_open, error }) => ({ ...(JSON.parse(step) as Step), isOpen: is_open === 1, error }));
  }

  /** Lists the changes of `steps`, oldest first. */
  listChanges(steps: Step[]): StoredChange[] {
    return this.store
      .prepare<{ id: number; step: number; change: string; is_undone: number }>(
        `SELECT * FROM checkpoint_changes WHERE step ${IN_LIST} ORDER BY id`,
      )
      .all(JSON.stringify(steps.map(({ id }) => id)))
      .map(({ id, step, change, is_undone }) => ({
        ...(JSON.parse(change) as AttributedChange),
        id,
        step,
        isUndone: is_undone === 1,
      }));
  }

  /** Lists the file states that changes refer to, from the newest step to the oldest. */
  *listFileStates(): Generator<{ step: number; state: FileState }> {
    const statement = this.store.prepare<{ step: number; change: string }>(
      'SELECT step, change FROM checkpoint_changes ORDER BY step DESC',
    );
    for (const { step, change } of statement.iterate()) {
      const { before, after } = JSON.parse(change) as FileChange;
      for (const state of [before, after]) if (state) yield { step, state };
    }
  }

  /** Deletes the changes of the closed steps up to `lastId`, and gives those steps `error`. */
  expireSteps(lastId: number, error: string): void {
    const expired = 'SELECT id FROM checkpoint_steps WHERE id <= ? AND NOT is_open';
    this.store.write(
      `UPDATE checkpoint_steps SET error = ? WHERE error IS NULL AND id IN (${expired})`,
      error,
      lastId,
    );
    this.store.write(`DELETE FROM checkpoint_changes WHERE step IN (${expired})`, lastId);
  }

  /** Deletes immediately, so call it in a transaction. Returns the number of deleted changes. */
  deleteRoots(rootIds: number[]): number {
    const run = (source: string) => this.store.prepare(source).run(JSON.stringify(rootIds)).changes;
    const changeCount = run(
      `DELETE FROM checkpoint_changes WHERE step IN (SELECT id FROM checkpoint_steps WHERE root ${IN_LIST})`,
    );
    run(`DELETE FROM checkpoint_steps WHERE root ${IN_LIST}`);
    return changeCount;
  }
}
