import icon from '@lucide/svelte/icons/route';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Workflows',
  icon,
  group: 'Operate',
  order: 31,
  load: () => import('./Workflows.svelte'),
} satisfies PageDefinition;
