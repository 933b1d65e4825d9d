import icon from '@lucide/svelte/icons/send';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Messages',
  icon,
  group: 'Operate',
  order: 60,
  load: () => import('./Messages.svelte'),
} satisfies PageDefinition;
