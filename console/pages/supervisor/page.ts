import icon from '@lucide/svelte/icons/shield-user';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Supervisor',
  icon,
  group: 'Operate',
  order: 34,
  needs: 'oversee',
  load: () => import('./Supervisor.svelte'),
} satisfies PageDefinition;
