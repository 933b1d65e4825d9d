import icon from '@lucide/svelte/icons/workflow';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Inspector',
  icon,
  group: 'System',
  order: 20,
  load: () => import('./Inspector.svelte'),
} satisfies PageDefinition;
