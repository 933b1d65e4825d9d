/** A page ends once its items' JSON reaches this length, but always holds at least one item. */
const MAX_PAGE_CHARACTERS = 3_000_000;

export interface CursorPage<Item> {
  items: Item[];
  /** The cursor of the last item, if more follow it. */
  next: number | null;
}

/** Reads one extra source item to detect whether a next page exists. */
export function takePage<Source, Item>(
  sources: Iterable<Source>,
  limit: number,
  toItem: (source: Source) => Item,
  getCursor: (source: Source) => number,
  remainingCharacters = MAX_PAGE_CHARACTERS,
): CursorPage<Item> {
  const items: Item[] = [];
  let lastCursor = 0;
  for (const source of sources) {
    if (items.length === limit || remainingCharacters <= 0) return { items, next: lastCursor };
    const item = toItem(source);
    remainingCharacters -= JSON.stringify(item).length;
    items.push(item);
    lastCursor = getCursor(source);
  }
  return { items, next: null };
}

/** Uses each source's `id` as the cursor. */
export const takePageById = <Source extends { id: number }, Item>(
  sources: Iterable<Source>,
  limit: number,
  toItem: (source: Source) => Item,
): CursorPage<Item> => takePage(sources, limit, toItem, ({ id }) => id);

/** Greater than every id: the initial cursor of a newest-first listing. */
export const MAX_CURSOR = Number.MAX_SAFE_INTEGER;
