import icon from '@lucide/svelte/icons/list-checks';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Plans',
  icon,
  group: 'Operate',
  order: 32,
  needs: 'oversee',
  load: () => import('./Plans.svelte'),
} satisfies PageDefinition;
