import type { PageDefinition } from './page-definition.ts';

const definitions = import.meta.glob<PageDefinition>('../pages/*/page.ts', {
  eager: true,
  import: 'default',
});

export const pages = Object.entries(definitions)
  .map(([path, page]) => ({ ...page, name: path.split('/').at(-2) ?? '' }))
  .sort((a, b) => a.order - b.order);
