import icon from '@lucide/svelte/icons/list-tree';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Lineage',
  icon,
  group: 'Operate',
  order: 20,
  load: () => import('./Lineage.svelte'),
} satisfies PageDefinition;
