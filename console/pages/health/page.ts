import icon from '@lucide/svelte/icons/heart-pulse';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Health',
  icon,
  group: 'System',
  order: 5,
  load: () => import('./Health.svelte'),
} satisfies PageDefinition;
