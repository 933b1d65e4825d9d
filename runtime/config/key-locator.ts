export type KeyPath = readonly PropertyKey[];

const KEY_PART = /[\w-]+|"(?:\\.|[^"\\\n])*"|'[^'\n]*'/g;
const KEY = `(?:${KEY_PART.source})(?:[ \\t]*\\.[ \\t]*(?:${KEY_PART.source}))*`;
const MULTILINE_STRING = `"""(?:\\\\[^]|[^\\\\])*?"{3,5}|'''[^]*?'{3,5}`;
/** Strings and comments are matched too, so that their content is never parsed as a key. */
const TOKEN = new RegExp(
  `^[ \\t]*(?:(\\[\\[?)[ \\t]*(${KEY})[ \\t]*\\]\\]?[ \\t]*(?=#|\\r?$)|(${KEY})[ \\t]*=)|${MULTILINE_STRING}|${KEY_PART.source}|#.*`,
  'gm',
);

const splitKey = (key: string) => (key.match(KEY_PART) ?? []).map((part) => part.replace(/^["']|["']$/g, ''));
const toPathId = (path: KeyPath) => path.map(String).join('\n');

/**
 * Returns a function from a key path to its line in valid TOML, since the parser keeps no positions. A key
 * that is missing, or inside an inline value, resolves to the line of its nearest ancestor.
 */
export function createKeyLocator(text: string): (path: KeyPath) => number | null {
  const lines = new Map<string, number>();
  const lastIndex = new Map<string, number>();
  let table: KeyPath = [];
  let line = 1;
  let offset = 0;

  const descend = (from: KeyPath, parts: string[], appends: boolean) =>
    parts.reduce<KeyPath>((parent, part, depth) => {
      const id = toPathId([...parent, part]);
      if (appends && depth === parts.length - 1) lastIndex.set(id, (lastIndex.get(id) ?? -1) + 1);
      const index = lastIndex.get(id);
      const path = index === undefined ? [...parent, part] : [...parent, part, index];
      for (const found of [id, toPathId(path)]) lines.getOrInsert(found, line);
      return path;
    }, from);

  for (const { 1: brackets, 2: header, 3: key, index } of text.matchAll(TOKEN)) {
    for (; offset < index; offset++) if (text[offset] === '\n') line++;
    if (header) table = descend([], splitKey(header), brackets === '[[');
    else if (key) descend(table, splitKey(key), false);
  }

  const findLine = (path: KeyPath): number | null =>
    path.length === 0 ? null : (lines.get(toPathId(path)) ?? findLine(path.slice(0, -1)));
  return findLine;
}

/** A path as it is written in TOML, with `[n]` for the nth entry of a list, counted from 1. */
export const formatPath = (path: KeyPath): string =>
  path
    .map((part) =>
      typeof part === 'number'
        ? `[${part + 1}]`
        : `.${/^[\w-]+$/.test(String(part)) ? String(part) : JSON.stringify(part)}`,
    )
    .join('')
    .slice(1);
