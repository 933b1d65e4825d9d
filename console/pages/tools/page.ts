import icon from '@lucide/svelte/icons/wrench';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Tools',
  icon,
  group: 'System',
  order: 30,
  load: () => import('./Tools.svelte'),
} satisfies PageDefinition;
