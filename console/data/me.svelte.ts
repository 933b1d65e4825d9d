import { api, type Reply } from './api.ts';

/** `act`: start, steer and kill. `operate`: also approve, top up and configure. `oversee`: read all work. */
export type ConsolePermission = 'act' | 'operate' | 'oversee';

/** The signed-in user. Pages render only after `load()` has resolved. */
class CurrentUser {
  #profile = $state.raw<Reply<'GET /api/me'>>();

  readonly role = $derived(this.#profile?.role);
  readonly agents = $derived(this.#profile?.agents ?? []);
  readonly defaultAgent = $derived(this.#profile?.default_agent ?? '');
  /** The default agent is the bundled example, which uses no language model. */
  readonly example = $derived(this.#profile?.example ?? false);

  can(permission: ConsolePermission): boolean {
    return (
      this.role === 'operator' ||
      (this.role === 'client' && permission === 'act') ||
      (this.role === 'viewer' && permission === 'oversee')
    );
  }

  async load(): Promise<void> {
    this.#profile = await api.call('GET /api/me');
  }
}

export const me = new CurrentUser();
