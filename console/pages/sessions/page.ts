import icon from '@lucide/svelte/icons/messages-square';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Sessions',
  icon,
  group: 'Operate',
  order: 40,
  load: () => import('./Sessions.svelte'),
} satisfies PageDefinition;
