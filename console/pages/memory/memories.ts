import { api, type Options, type Reply } from '../../data/api.ts';

export type MemoryItem = Reply<'GET /api/memory'>['memories'][number] & { highlights?: [number, number][] };

/** The URL value for the operator as owner. The API uses an empty string, which `href` drops. */
export const OPERATOR_OWNER = '-';

/** Splits `content` into alternating unmatched and matched spans. */
export function splitByHighlights({
  content,
  highlights = [],
}: MemoryItem): { text: string; isMatch: boolean }[] {
  const boundaries = [0, ...highlights.flat()];
  return boundaries.map((start, index) => ({
    text: content.slice(start, boundaries[index + 1]),
    isMatch: index % 2 === 1,
  }));
}

/** Downloads the matching memories as a JSON Lines file. */
export async function downloadMemories(query: Options<'GET /api/memory'>['query']): Promise<void> {
  const parts: Blob[] = [];
  for await (const { memories } of api.pages('GET /api/memory', { query: { ...query, limit: 1000 } })) {
    parts.push(new Blob(memories.map((memory) => `${JSON.stringify(memory)}\n`)));
  }
  const href = URL.createObjectURL(new Blob(parts, { type: 'application/jsonl' }));
  Object.assign(document.createElement('a'), { href, download: 'memories.jsonl' }).click();
  URL.revokeObjectURL(href);
}
