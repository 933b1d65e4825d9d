import icon from '@lucide/svelte/icons/message-circle-question-mark';
import { live } from '../../data/live.svelte.ts';
import type { PageDefinition } from '../../shell/page-definition.ts';
import { isOpenQuestion } from '../../work/display.ts';

export default {
  title: 'Questions',
  icon,
  group: 'Operate',
  order: 72,
  load: () => import('./Questions.svelte'),
  count: () => live.rows.filter(isOpenQuestion).length,
} satisfies PageDefinition;
