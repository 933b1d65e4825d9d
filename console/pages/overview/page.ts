import icon from '@lucide/svelte/icons/layout-dashboard';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Overview',
  icon,
  group: 'Operate',
  order: 10,
  load: () => import('./Overview.svelte'),
} satisfies PageDefinition;
