import icon from '@lucide/svelte/icons/file-cog';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Configuration',
  icon,
  group: 'System',
  order: 10,
  needs: 'operate',
  load: () => import('./Config.svelte'),
} satisfies PageDefinition;
