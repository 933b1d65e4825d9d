/** Serialises actions per key. An empty queue is deleted, and a failed action does not block the next. */
export class KeyedQueue {
  readonly #tails = new Map<string, Promise<unknown>>();

  /** Runs `action` after the pending actions of `key`, without blocking later ones. */
  runAfterPending<Value>(key: string, action: () => Promise<Value>): Promise<Value> {
    return this.#tails.get(key)?.then(action) ?? action();
  }

  /** Runs `action` after the pending actions of `key`, and before later ones. */
  enqueue<Value>(key: string, action: () => Promise<Value>): Promise<Value> {
    const result = this.runAfterPending(key, action);
    const removeTail = () => this.#tails.get(key) === tail && this.#tails.delete(key);
    const tail: Promise<unknown> = result.then(removeTail, removeTail);
    this.#tails.set(key, tail);
    return result;
  }
}
