import { defineExtension } from '../../operations/extension.ts';
import { MemoryStore } from './memory-store.ts';
import { createMemoryTools } from './tools.ts';

export const memoryExtension = defineExtension({
  name: 'memory',
  tools: createMemoryTools,
  start({ store, hooks }) {
    const memory = new MemoryStore(store);
    hooks.endpointToolNames.push(...createMemoryTools(() => memory).map(({ name }) => name));
    return memory;
  },
});
