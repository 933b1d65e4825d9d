import icon from '@lucide/svelte/icons/chart-column';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Analytics',
  icon,
  group: 'Improve',
  order: 10,
  load: () => import('./Analytics.svelte'),
} satisfies PageDefinition;
