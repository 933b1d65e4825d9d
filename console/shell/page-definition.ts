import type { Component } from 'svelte';
import type { ConsolePermission } from '../data/me.svelte.ts';

export const NAV_GROUPS = ['Operate', 'Automate', 'Improve', 'System'] as const;

/** What `pages/<name>/page.ts` exports. The page is then served at `#/<name>`. */
export interface PageDefinition {
  title: string;
  icon: Component;
  group: (typeof NAV_GROUPS)[number];
  /** The sort key within `group`. */
  order: number;
  load(): Promise<{ default: Component }>;
  /** The navigation hides the page from roles without this permission. */
  needs?: ConsolePermission;
  /** The number of items that wait for user input, shown in the navigation. */
  count?(): number;
}
