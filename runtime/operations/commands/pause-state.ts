import type { Store } from '../../store/store.ts';

/** Part of data format 1. */
const META_KEY = 'schedules.held';

/** The global pause flag, which is set between "pause all" and "resume all". It survives a restart. */
export class PauseState {
  readonly listeners = new Set<(isPaused: boolean) => void>();
  #isPaused: boolean;

  constructor(private readonly runtime: { readonly store: Store }) {
    this.#isPaused = runtime.store.getMeta<boolean>(META_KEY) ?? false;
  }

  get isPaused(): boolean {
    return this.#isPaused;
  }

  set(isPaused: boolean): void {
    this.runtime.store.write('INSERT OR REPLACE INTO meta VALUES (?, ?)', META_KEY, JSON.stringify(isPaused));
    this.#isPaused = isPaused;
    for (const listener of this.listeners) listener(isPaused);
  }
}
