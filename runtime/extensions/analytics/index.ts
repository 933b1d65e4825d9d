import { defineExtension } from '../../operations/extension.ts';
import { Analytics } from './analytics.ts';

export const analyticsExtension = defineExtension({
  name: 'analytics',
  start: (context) => new Analytics(context),
});
