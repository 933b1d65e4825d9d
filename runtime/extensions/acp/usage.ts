import { z } from 'zod';
import type { Usage } from '../../models/types.ts';

const TokenCount = z.int().nonnegative().optional().catch(undefined);

/** Token counts are a draft part of the protocol, so the SDK's stable types leave them out. */
const ResponseWithUsage = z.object({
  usage: z.object({
    totalTokens: TokenCount,
    inputTokens: TokenCount,
    outputTokens: TokenCount,
    cachedReadTokens: TokenCount,
    cachedWriteTokens: TokenCount,
  }),
});

/**
 * The usage in a prompt's response, as counts that do not overlap. By the specification `inputTokens` includes the
 * cache counts. Some programs report them beside it, and then `totalTokens` exceeds input plus output.
 */
export function parseUsage(response: unknown): Usage | undefined {
  const counts = ResponseWithUsage.safeParse(response).data?.usage;
  if (!counts) return undefined;
  const { totalTokens = 0, outputTokens = 0, inputTokens = totalTokens - outputTokens } = counts;
  const cacheReadTokens = counts.cachedReadTokens ?? 0;
  const cacheWriteTokens = counts.cachedWriteTokens ?? 0;
  const overlap = totalTokens > inputTokens + outputTokens ? 0 : cacheReadTokens + cacheWriteTokens;
  return { inputTokens: Math.max(0, inputTokens - overlap), outputTokens, cacheReadTokens, cacheWriteTokens };
}
