import type { OutlineLine } from './outline.ts';

/** An id that cannot be mistaken for a word, such as AUTH-014. */
export const NUMBERED_ID = /[A-Za-z][A-Za-z\d]*(?:-[A-Za-z][A-Za-z\d]*){0,3}?-\d+[A-Za-z]?(?![A-Za-z\d])/;

const LABEL = /^(?:tasks?|requires|depends on|blocked by)\s*:\s*/i;
const NONE = /^[(*_]*(?:none|nothing|n\/a|no dependencies)(?![\w-]*[A-Za-z\d])/i;
const WORD = /^\w[\w.-]*$/;
const WHOLE_NUMBERED_ID = new RegExp(`^${NUMBERED_ID.source}(?:[.-]\\w+)*$`);

const isNumbered = (word: string) => WHOLE_NUMBERED_ID.test(word);
/** Strips the `area/` prefix and surrounding punctuation. */
const normalizeId = (word: string) =>
  word.slice(word.lastIndexOf('/') + 1).replace(/^[*_]|[.:*_]{1,2}$/g, '');

function parseIds(text: string, { labelled, bullet }: { labelled: boolean; bullet: boolean }): string[] {
  const unbracketed = text.replace(/\([^()]*\)/g, ' ');
  const [beforeNote = ''] = unbracketed.split(/\s[–-]\s|—|:\s|\(/);
  const entries = beforeNote
    .split(/[,;&+]|\sand\s/)
    .map((entry) => entry.split(/\s+/).filter(Boolean).map(normalizeId))
    .filter((words) => words.length > 0);
  const words = entries.flat();
  const onlyIds = words.length === entries.length && words.every((word) => WORD.test(word));
  // A lone word is an id, unless it is itself a label: "External: a database" names no task.
  if (onlyIds && (labelled || (bullet && !unbracketed.includes(':')))) return words;
  const leadsWithId = isNumbered(words[0] ?? '');
  return labelled || (leadsWithId && (bullet || onlyIds)) ? words.filter(isNumbered) : [];
}

/** Returns the ids that a Dependencies section declares. Ignores ids that its prose only mentions. */
export function parseDependencies(lines: OutlineLine[]): string[] {
  const ids: string[][] = [];
  for (const { text, bullet } of lines) {
    const entry = text.replace(/^\[[ xX]\]\s*/, '');
    const value = entry.replace(LABEL, '');
    if (NONE.test(value)) break;
    ids.push(parseIds(value, { labelled: value !== entry, bullet }));
  }
  return ids.flat();
}
