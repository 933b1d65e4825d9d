import icon from '@lucide/svelte/icons/gauge';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Status',
  icon,
  group: 'System',
  order: 5,
  needs: 'oversee',
  load: () => import('./Status.svelte'),
} satisfies PageDefinition;
