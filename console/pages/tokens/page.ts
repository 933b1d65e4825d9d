import icon from '@lucide/svelte/icons/key-round';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Tokens',
  icon,
  group: 'System',
  order: 40,
  needs: 'operate',
  load: () => import('./Tokens.svelte'),
} satisfies PageDefinition;
