import icon from '@lucide/svelte/icons/radio-tower';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Channels',
  icon,
  group: 'Automate',
  order: 30,
  load: () => import('./Channels.svelte'),
} satisfies PageDefinition;
