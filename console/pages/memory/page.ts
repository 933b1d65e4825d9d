import icon from '@lucide/svelte/icons/brain';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Memory',
  icon,
  group: 'Improve',
  order: 20,
  load: () => import('./Memory.svelte'),
} satisfies PageDefinition;
