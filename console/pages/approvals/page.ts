import icon from '@lucide/svelte/icons/shield-check';
import { live } from '../../data/live.svelte.ts';
import type { PageDefinition } from '../../shell/page-definition.ts';
import { isAwaitingApproval } from '../../work/display.ts';

export default {
  title: 'Approvals',
  icon,
  group: 'Operate',
  order: 70,
  load: () => import('./Approvals.svelte'),
  count: () => live.rows.filter(isAwaitingApproval).length,
} satisfies PageDefinition;
