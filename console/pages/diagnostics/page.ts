import icon from '@lucide/svelte/icons/stethoscope';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Diagnostics',
  icon,
  group: 'System',
  order: 10,
  load: () => import('./Diagnostics.svelte'),
} satisfies PageDefinition;
