import { Refusal } from '../../lib/refusal.ts';
import { Counter } from '../../store/counter.ts';
import type { Store } from '../../store/store.ts';
import {
  toSqlCondition,
  DEFAULT_CATEGORY,
  type MemoryEntry,
  MEMORY_LIMITS,
  type MemoryScope,
} from './entry.ts';
import { rankMemories } from './ranking.ts';
import { findHighlights, type TextRange, extractTerms, getScopeTerms } from './terms.ts';

export interface MemoryHit {
  entry: MemoryEntry;
  score: number;
  /** Computed on demand. */
  getHighlights(): TextRange[];
}

type NewMemoryEntry = Pick<MemoryEntry, 'owner' | 'category' | 'content' | 'work' | 'agent'>;

/** Agents' long-term memory. Writes join the next commit, and reads see only committed data. */
export class MemoryStore {
  readonly #store: Store;
  readonly #ids: Counter;

  constructor(store: Store) {
    this.#store = store;
    this.#ids = new Counter(store, 'memory');
  }

  add(draft: NewMemoryEntry): MemoryEntry {
    if (this.count({ owner: draft.owner }) >= MEMORY_LIMITS.perOwner) {
      throw new Refusal('limit', `One owner can keep ${MEMORY_LIMITS.perOwner} memories. Forget some first.`);
    }
    return this.#write(
      'INSERT INTO memories VALUES (@id, @owner, @category, @work, @agent, @created_at, @edited_at, @content)',
      { ...draft, id: this.#ids.next(), created_at: Date.now(), edited_at: null },
    );
  }

  edit(
    entry: MemoryEntry,
    change: { content?: string | undefined; category?: string | undefined },
  ): MemoryEntry {
    const { content = entry.content, category = entry.category } = change;
    return this.#write(
      'UPDATE memories SET content = @content, category = @category, edited_at = @edited_at WHERE id = @id',
      { ...entry, content, category, edited_at: Date.now() },
    );
  }

  delete({ id }: MemoryEntry): void {
    this.#store.write('DELETE FROM memories WHERE id = ?', id);
  }

  /** An entry outside `scope` is reported as nonexistent. */
  getEntry(scope: MemoryScope, id: number): MemoryEntry {
    const entry = this.#findEntry(scope, id);
    if (!entry) throw new Refusal('unknown', `There is no memory ${id}. It may have been forgotten.`);
    return entry;
  }

  findOwner(id: number): string | undefined {
    return this.#findEntry({}, id)?.owner;
  }

  /** Iterates lazily, newest first. */
  list(scope: MemoryScope, before: number): Iterable<MemoryEntry> {
    return this.#store
      .prepare<MemoryEntry>(
        `SELECT * FROM memories WHERE ${toSqlCondition(scope)} AND id < @before ORDER BY id DESC`,
      )
      .iterate({ ...scope, before });
  }

  count(scope: MemoryScope): number {
    const sum = `SELECT total(count) AS count FROM memory_counts WHERE ${toSqlCondition(scope)}`;
    return this.#store.prepare<{ count: number }>(sum).get(scope)?.count ?? 0;
  }

  /** Counts the memories in `scope` by owner or by category, largest count first. */
  listLargestGroups(
    column: keyof MemoryScope,
    scope: MemoryScope,
    limit: number,
  ): { name: string; count: number }[] {
    return this.#store
      .prepare<{ name: string; count: number }>(
        `SELECT ${column} AS name, sum(count) AS count FROM memory_counts WHERE ${toSqlCondition(scope)}
         GROUP BY name ORDER BY 2 DESC, name LIMIT @limit`,
      )
      .all({ ...scope, limit });
  }

  /** Returns hits by descending score. `query` is plain text with no operators. */
  async search(scope: MemoryScope, query: string): Promise<MemoryHit[]> {
    const corpus = { scope, size: this.count(scope), lastId: this.#ids.last };
    const { results, isQueryTerm } = await rankMemories(this.#store, query, corpus);
    return results.flatMap(({ id, score }) => {
      const entry = this.#findEntry(scope, id);
      return entry ? { entry, score, getHighlights: () => findHighlights(entry.content, isQueryTerm) } : [];
    });
  }

  #findEntry(scope: MemoryScope, id: number): MemoryEntry | undefined {
    return this.#store
      .prepare<MemoryEntry>(`SELECT * FROM memories WHERE id = @id AND ${toSqlCondition(scope)}`)
      .get({ ...scope, id });
  }

  #write(source: string, input: MemoryEntry): MemoryEntry {
    const entry = { ...input, category: input.category || DEFAULT_CATEGORY };
    const terms = [...getScopeTerms(entry), ...extractTerms(entry.content)].join(' ');
    this.#store.write(source, entry);
    // Selects from `memories`, because an earlier write in the same commit may have deleted the row.
    this.#store.write(
      'REPLACE INTO memory_terms (rowid, terms) SELECT id, ? FROM memories WHERE id = ?',
      terms,
      entry.id,
    );
    return entry;
  }
}
