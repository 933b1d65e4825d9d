import { z } from 'zod';
import { computeVersion } from '../../lib/versions.ts';

export const MEMORY_LIMITS = { content: 8000, category: 64, perOwner: 250_000 };

export const MemoryContent = z
  .string()
  .trim()
  .min(1, 'A memory cannot be empty.')
  .max(
    MEMORY_LIMITS.content,
    `A memory holds at most ${MEMORY_LIMITS.content} characters. Split it, or store a summary.`,
  );

/** "Ops", "ops " and "OPS" are one category. */
export const MemoryCategory = z
  .string()
  .trim()
  .toLowerCase()
  .normalize()
  .max(MEMORY_LIMITS.category, `A category has at most ${MEMORY_LIMITS.category} characters.`);

export const DEFAULT_CATEGORY = 'general';

/** A row of `memories`. */
export interface MemoryEntry {
  id: number;
  owner: string;
  category: string;
  work: number;
  agent: string | null;
  created_at: number;
  edited_at: number | null;
  content: string;
}

/** A filter on memories. An undefined field matches all values. */
export interface MemoryScope {
  /** The empty string is the operator. */
  owner?: string | undefined;
  category?: string | undefined;
}

/** Returns the SQL condition of a scope, with the named parameters `@owner` and `@category`. */
export const toSqlCondition = ({ owner, category }: MemoryScope): string =>
  `${owner === undefined ? 'true' : 'owner = @owner'} AND ${category === undefined ? 'true' : 'category = @category'}`;

export const MemoryView = z.object({
  id: z.number(),
  content: z.string(),
  category: z.string(),
  /** Null for the operator. */
  owner: z.string().nullable(),
  /** The run or job that wrote it. */
  work_id: z.string(),
  /** Null if the tool was called directly. */
  agent: z.string().nullable(),
  created_at_unix_ms: z.number(),
  edited_at_unix_ms: z.number().nullable(),
  version: z.string(),
});

export const getMemoryVersion = ({ content, category }: MemoryEntry): string =>
  computeVersion(content, category);

export const toMemoryView = (entry: MemoryEntry): z.infer<typeof MemoryView> => ({
  id: entry.id,
  content: entry.content,
  category: entry.category,
  owner: entry.owner || null,
  work_id: `w${entry.work}`,
  agent: entry.agent,
  created_at_unix_ms: entry.created_at,
  edited_at_unix_ms: entry.edited_at,
  version: getMemoryVersion(entry),
});
