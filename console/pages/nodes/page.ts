import icon from '@lucide/svelte/icons/server';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Nodes',
  icon,
  group: 'System',
  order: 5,
  load: () => import('./Nodes.svelte'),
} satisfies PageDefinition;
