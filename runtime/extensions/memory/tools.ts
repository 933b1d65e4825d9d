import { z } from 'zod';
import { isAgent } from '../../work/agent/record.ts';
import { toIsoTimestamp } from '../../lib/time.ts';
import { getDataScope } from '../../work/owner-workspace.ts';
import { takeFitting } from '../../operations/tools/output-budget.ts';
import { defineTool } from '../../work/tool.ts';
import type { ToolCallWork } from '../../work/tool-call.ts';
import { MemoryCategory, MemoryContent, MEMORY_LIMITS } from './entry.ts';
import type { MemoryHit, MemoryStore } from './memory-store.ts';

/*
 * All three tools are repeatable. There is no `await` between a write and the tool's result, so both are in
 * one commit: after a crash, either both are stored or neither is.
 */

const getMemoryOwner = (call: ToolCallWork): string => getDataScope(call) ?? '';

/** Waits until the writes of earlier calls are committed, and therefore readable. */
async function waitForCommit({ runtime, signal }: ToolCallWork): Promise<void> {
  await runtime.store.committed(signal);
  signal.throwIfAborted();
}

const createStoreTool = (getMemory: () => MemoryStore) =>
  defineTool({
    name: 'memory_store',
    description: `Keep a fact for later conversations and jobs. Make it stand on its own, in at most ${MEMORY_LIMITS.content} characters.`,
    input: z.object({ content: MemoryContent, category: MemoryCategory.optional() }),
    repeatable: true,
    run({ content, category = '' }, call) {
      const { record } = call.host;
      const source = { work: record.id, agent: isAgent(record) ? record.spec.agent : null };
      const entry = getMemory().add({
        owner: getMemoryOwner(call),
        category,
        content,
        ...source,
      });
      return { id: entry.id, category: entry.category };
    },
  });

const toResult = ({ entry: { id, category, content, created_at } }: MemoryHit) => ({
  id,
  category,
  content,
  stored_at: toIsoTimestamp(created_at),
});

const createSearchTool = (getMemory: () => MemoryStore) =>
  defineTool({
    name: 'memory_search',
    description: 'Find stored memories by their words, the best match first. A plain question works.',
    input: z.object({
      query: z.string(),
      category: MemoryCategory.optional(),
      limit: z.int().min(1).max(50).default(10),
    }),
    repeatable: true,
    async run({ query, category, limit }, call) {
      await waitForCommit(call);
      const scope = { owner: getMemoryOwner(call), category: category || undefined };
      const hits = await getMemory().search(scope, query);
      // Truncation would produce invalid JSON, so the lowest-ranked hits are dropped instead.
      return { memories: takeFitting(hits.slice(0, limit).map(toResult), call.host) };
    },
  });

const createForgetTool = (getMemory: () => MemoryStore) =>
  defineTool({
    name: 'memory_forget',
    description: 'Delete a memory, by the id that memory_search or memory_store gave.',
    input: z.object({ id: z.int() }),
    repeatable: true,
    async run({ id }, call) {
      await waitForCommit(call);
      const memory = getMemory();
      memory.delete(memory.getEntry({ owner: getMemoryOwner(call) }, id));
      return { forgotten: id };
    },
  });

export const createMemoryTools = (getMemory: () => MemoryStore) => [
  createStoreTool(getMemory),
  createSearchTool(getMemory),
  createForgetTool(getMemory),
];
