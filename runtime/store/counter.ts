import type { Flushable, Store } from './store.ts';

/** A persistent sequence. A value is never reused in one data directory, even after its row is archived. */
export class Counter implements Flushable {
  last: number;

  constructor(
    private readonly store: Store,
    private readonly key: string,
  ) {
    this.last = store.getMeta<number>(key) ?? 0;
  }

  next(): number {
    this.store.scheduleFlush(this);
    return ++this.last;
  }

  flush(): void {
    this.store.putMeta(this.key, this.last);
  }
}
