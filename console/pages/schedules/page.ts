import icon from '@lucide/svelte/icons/calendar-clock';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Schedules',
  icon,
  group: 'Automate',
  order: 20,
  load: () => import('./Schedules.svelte'),
} satisfies PageDefinition;
