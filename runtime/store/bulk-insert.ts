import type { Statement } from 'better-sqlite3';

const ROWS_PER_STATEMENT = 32;

/** Inserts many rows per statement, which halves the cost of a short row. */
export class BulkInsert {
  readonly #sqlByRowCount: string[] = [];

  constructor(
    private readonly table: string,
    private readonly columnCount: number,
    private readonly onConflict = '',
  ) {}

  /** `values` are the concatenated rows. Writes immediately, so call it in a transaction. */
  run(store: { prepare(source: string): Statement }, values: readonly unknown[]): void {
    const maxValueCount = ROWS_PER_STATEMENT * this.columnCount;
    for (let offset = 0; offset < values.length; offset += maxValueCount) {
      const chunk = values.slice(offset, offset + maxValueCount);
      store.prepare(this.#getSql(chunk.length / this.columnCount)).run(...chunk);
    }
  }

  #getSql(rowCount: number): string {
    const repeatItem = (count: number, item: string) => Array<string>(count).fill(item).join();
    return (this.#sqlByRowCount[rowCount] ??=
      `INSERT INTO ${this.table} VALUES ${repeatItem(rowCount, `(${repeatItem(this.columnCount, '?')})`)} ${this.onConflict}`);
  }
}
