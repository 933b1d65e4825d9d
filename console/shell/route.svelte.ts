import { withQuery } from '../../http/client.ts';

type RouteQuery = Record<string, string | undefined>;

/** The URL of a view, as in `href('lineage', 'w42', { view: 'graph' })`. */
export function href(page: string, id?: string, query: RouteQuery = {}): string {
  const nonEmpty = Object.fromEntries(Object.entries(query).filter(([, value]) => value));
  return withQuery(`#/${page}${id ? `/${encodeURIComponent(id)}` : ''}`, nonEmpty);
}

function tryDecode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** The parsed URL hash, of the form `#/page/id?query`. */
class HashRouter {
  #hash = $state(location.hash);
  readonly #parts = $derived(/^#\/?([^/?]*)\/?([^?]*)\??(.*)/.exec(this.#hash) ?? []);
  readonly #search = $derived(this.#parts[3] ?? '');

  readonly page = $derived(this.#parts[1] || 'lineage');
  readonly id = $derived(tryDecode(this.#parts[2] ?? '') || undefined);
  readonly query: RouteQuery = $derived(Object.fromEntries(new URLSearchParams(this.#search)));

  constructor() {
    addEventListener('hashchange', () => (this.#hash = location.hash));
  }

  go(url: string): void {
    location.hash = url;
    this.#hash = location.hash;
  }

  /** Merges `query` into the URL and sets `id`, without adding a history entry. */
  set(query: RouteQuery, id = this.id): void {
    history.replaceState(null, '', href(this.page, id, { ...this.query, ...query }));
    this.#hash = location.hash;
  }
}

export const route = new HashRouter();
