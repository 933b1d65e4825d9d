import icon from '@lucide/svelte/icons/bot';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Agents',
  icon,
  group: 'Operate',
  order: 50,
  load: () => import('./Agents.svelte'),
} satisfies PageDefinition;
