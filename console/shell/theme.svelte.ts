import { MediaQuery } from 'svelte/reactivity';

const STORAGE_KEY = 'troupe-theme';
const prefersDark = new MediaQuery('prefers-color-scheme: dark');

/** The light or dark theme. Follows the system preference until the user selects one. */
class ThemeStore {
  preference = $state(localStorage.getItem(STORAGE_KEY));
  readonly isDark = $derived(this.preference ? this.preference === 'dark' : prefersDark.current);

  constructor() {
    this.#apply();
  }

  toggle(): void {
    this.preference = this.isDark ? 'light' : 'dark';
    localStorage.setItem(STORAGE_KEY, this.preference);
    this.#apply();
  }

  #apply(): void {
    if (this.preference) document.documentElement.dataset.theme = this.preference;
  }
}

export const theme = new ThemeStore();
