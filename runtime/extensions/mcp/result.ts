import { isDeepStrictEqual } from 'node:util';
import type { CallToolResult } from '@modelcontextprotocol/client';
import { isRecord, parseJson } from '../../lib/json.ts';

/** Transcripts hold only text, so a binary block is replaced by a placeholder. */
function formatContentBlock(block: CallToolResult['content'][number]): string {
  switch (block.type) {
    case 'text':
      return block.text;
    case 'resource_link':
      return `[${block.name}: ${block.uri}]`;
    case 'resource':
      return 'text' in block.resource
        ? block.resource.text
        : `[${block.resource.uri} is binary, and left out]`;
    default:
      return `[${block.mimeType}, ${Buffer.byteLength(block.data, 'base64')} bytes, left out]`;
  }
}

/** Servers often send the same value twice: serialised in a text block, and bare or in a one-key wrapper. */
function isDuplicate(text: string, structured: unknown): boolean {
  const wrapped = isRecord(structured) ? Object.values(structured) : [];
  const candidates = wrapped.length === 1 ? [structured, ...wrapped] : [structured];
  const parsed = parseJson(text);
  return candidates.some((value) => value === text || isDeepStrictEqual(value, parsed));
}

/** The content blocks, followed by `structuredContent` unless one of them already holds it. */
export function formatResult({ content, structuredContent }: CallToolResult): string {
  const parts = content.map(formatContentBlock);
  if (structuredContent !== undefined && !parts.some((text) => isDuplicate(text, structuredContent))) {
    parts.push(JSON.stringify(structuredContent));
  }
  return parts.join('\n');
}
