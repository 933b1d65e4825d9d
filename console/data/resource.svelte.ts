import { untrack } from 'svelte';
import {
  api,
  type Cursor,
  getErrorMessage,
  type Options,
  type Page,
  type Reply,
  type RouteKey,
} from './api.ts';
import { live } from './live.svelte.ts';

/**
 * `'live'` refetches shortly after any work changes, and a function after its result changes. A number is a
 * polling interval in milliseconds.
 */
export type RefreshPolicy = 'live' | number | (() => unknown);

/** The interface that `Resource` and `Listing` share. */
export interface Loadable<Value> {
  value: Value | undefined;
  error: string | undefined;
  reload(): unknown;
  next?: (() => void) | undefined;
  previous?: (() => void) | undefined;
}

const POLL_INTERVAL_MS = 500;

/**
 * A fetched value with the lifetime of the component that created it. It is cleared and refetched when state
 * that `load` reads changes, and refetched after a reconnection.
 */
export class Resource<Value> {
  value = $state.raw<Value>();
  error = $state<string>();

  #latestRequestId = 0;
  #inFlightCount = 0;

  constructor(
    private readonly load: () => Promise<Value>,
    { refresh }: { refresh?: RefreshPolicy } = {},
  ) {
    $effect(() => {
      this.value = this.error = undefined;
      void this.reload();
    });

    const getRevision =
      typeof refresh === 'function' ? refresh : () => (refresh === 'live' ? live.version : live.epoch);
    let fetchedRevision = untrack(getRevision);
    let fetchedAt = Date.now();
    $effect(() => {
      const timer = setInterval(() => {
        const isDue = typeof refresh === 'number' && Date.now() - fetchedAt >= refresh;
        if (this.#inFlightCount > 0 || document.hidden || !live.connected) return;
        if (getRevision() === fetchedRevision && !isDue) return;
        fetchedRevision = getRevision();
        fetchedAt = Date.now();
        void this.reload();
      }, POLL_INTERVAL_MS);
      return () => clearInterval(timer);
    });
  }

  /** Refetches, and keeps the current `value` until the response arrives. */
  async reload(): Promise<void> {
    const requestId = ++this.#latestRequestId;
    this.#inFlightCount++;
    try {
      const value = await this.load();
      if (requestId !== this.#latestRequestId) return;
      this.value = value;
      this.error = undefined;
    } catch (error) {
      if (requestId === this.#latestRequestId) this.error = getErrorMessage(error);
    } finally {
      this.#inFlightCount--;
    }
  }
}

/** One page of a paginated route. Resets to the first page when `options` change. */
export class Listing<Key extends RouteKey> {
  readonly #page: Resource<Page<Key>>;
  /** The stack of cursors from the first page to the current one. */
  #cursors: Cursor[];

  constructor(key: Key, options: () => Options<Key>, settings: { refresh?: RefreshPolicy } = {}) {
    const serializedOptions = $derived(JSON.stringify(options()));
    this.#cursors = $derived.by(() => {
      void serializedOptions;
      return [];
    });
    this.#page = new Resource(() => api.page(key, untrack(options), this.#cursors.at(-1)), settings);
  }

  get value(): Reply<Key> | undefined {
    return this.#page.value?.reply;
  }

  get error(): string | undefined {
    return this.#page.error;
  }

  /** A callback that loads the next page. Undefined on the last page. */
  get next(): (() => void) | undefined {
    const cursor = this.#page.value?.next;
    return cursor && (() => (this.#cursors = [...this.#cursors, cursor]));
  }

  get previous(): (() => void) | undefined {
    return this.#cursors.length > 0 ? () => (this.#cursors = this.#cursors.slice(0, -1)) : undefined;
  }

  reload(): Promise<void> {
    return this.#page.reload();
  }
}
