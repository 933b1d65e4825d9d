import { truncate } from '../../lib/text.ts';

/* Explanations of why the `old_text` of an edit does not match exactly once. */

const MAX_QUOTED_LINE_COUNT = 30;
const MAX_QUOTED_LINE_LENGTH = 500;
const MAX_LISTED_MATCHES = 10;
/** Bounds the comparison, which is quadratic for a file of repeated lines. */
const MAX_COMPARED_LINE_COUNT = 40;

const countLines = (text: string) => text.split('\n').length;
const removeWhitespace = (text: string) => text.replace(/\s+/g, '');

/** The line numbers of the first occurrences of `search`. */
export function listMatchLines(text: string, search: string): string {
  const lineNumbers: number[] = [];
  let index = -1;
  while ((index = text.indexOf(search, index + 1)) >= 0 && lineNumbers.length < MAX_LISTED_MATCHES)
    lineNumbers.push(countLines(text.slice(0, index)));
  return lineNumbers.join(', ') + (index >= 0 ? ' and others' : '');
}

/** The length of the common prefix plus that of the common suffix, relative to `expected`. */
function getSimilarity(actual: string, expected: string): number {
  if (actual.includes(expected)) return expected.length;
  const limit = Math.min(actual.length, expected.length);
  let [prefix, suffix] = [0, 0];
  while (prefix < limit && actual[prefix] === expected[prefix]) prefix++;
  while (prefix + suffix < limit && actual.at(-1 - suffix) === expected.at(-1 - suffix)) suffix++;
  return prefix + suffix;
}

/** The index of the line at which `expected` fits best, if at least half of it does. */
function findClosestIndex(lines: string[], expected: string[]): number | undefined {
  const compared = expected.slice(0, MAX_COMPARED_LINE_COUNT);
  let bestScore = compared.join('').length / 2;
  let bestIndex: number | undefined;
  for (let start = 0; start < lines.length; start++) {
    let score = 0;
    for (const [index, line] of compared.entries()) score += getSimilarity(lines[start + index] ?? '', line);
    if (score > bestScore) [bestScore, bestIndex] = [score, start];
  }
  return bestIndex;
}

/** Says why `search` is not in `text`, and quotes the closest passage. */
export function explainMismatch(text: string, search: string, replacement: string): string {
  const lines = text.split('\n');
  const expected = search.replace(/^\n+|\n+$/g, '').split('\n');
  const isApplied = replacement.trim().length > 10 && text.includes(replacement);
  const appliedNote = isApplied
    ? ` new_text is already at line ${listMatchLines(text, replacement)}, so this edit may have been made.`
    : '';
  const start = findClosestIndex(lines.map(removeWhitespace), expected.map(removeWhitespace));
  if (start === undefined)
    return `old_text was not found.${appliedNote} Read the file, and copy the text exactly`;

  const closest = lines.slice(start, start + expected.length);
  const differingIndex = expected.findIndex((line, index) => !closest[index]?.includes(line));
  const cause = removeWhitespace(closest.join('')).includes(removeWhitespace(search))
    ? 'differs only in whitespace'
    : `first differs at line ${start + Math.max(differingIndex, 0) + 1}`;
  // A long line is omitted and not truncated, since redaction would not match a part of a secret.
  const quoted = closest
    .slice(0, MAX_QUOTED_LINE_COUNT)
    .map((line) => (truncate(line, MAX_QUOTED_LINE_LENGTH) === line ? line : '[long line omitted]'));
  return `old_text was not found.${appliedNote} The closest passage starts at line ${start + 1}, and ${cause}:\n${quoted.join('\n')}\nCopy the text exactly as it is in the file`;
}
