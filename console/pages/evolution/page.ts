import icon from '@lucide/svelte/icons/flask-conical';
import type { PageDefinition } from '../../shell/page-definition.ts';

export default {
  title: 'Evolution',
  icon,
  group: 'Improve',
  order: 30,
  needs: 'operate',
  load: () => import('./Evolution.svelte'),
} satisfies PageDefinition;
