import icon from '@lucide/svelte/icons/zap';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Jobs',
  icon,
  group: 'Operate',
  order: 30,
  load: () => import('./Jobs.svelte'),
} satisfies PageDefinition;
