import type { WorkRecord } from './record.ts';
import type { Work } from './work.ts';

/** Creates the work item for a new or stored record. The caller adds it to the tree. */
type WorkFactory = (record: WorkRecord, parent: Work | null) => Work;

/** By a record's `variant`, or by its `kind` if it has no variant. */
export type WorkKinds = Record<string, WorkFactory>;

/** Maps each kind of record to the class that runs it. */
export class WorkKindRegistry {
  readonly #kinds: WorkKinds = {};

  register(kinds: WorkKinds): void {
    Object.assign(this.#kinds, kinds);
  }

  has(name: string): boolean {
    return Object.hasOwn(this.#kinds, name);
  }

  create(record: WorkRecord, parent: Work | null): Work {
    const name = record.variant ?? record.kind;
    const create = this.#kinds[name];
    if (!create)
      throw new Error(`w${record.id} is of kind "${name}", which no installed extension provides.`);
    return create(record, parent);
  }
}
