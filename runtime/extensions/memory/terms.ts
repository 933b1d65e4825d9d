import { hash } from 'node:crypto';
import { stemmer } from 'stemmer';
import type { MemoryScope } from './entry.ts';

/* The tokenizer that indexing, queries and highlighting share. */

/** `[start, end)` in UTF-16 code units of the original text. */
export type TextRange = [start: number, end: number];

/** Scripts that do not separate words with spaces. */
const UNSPACED = String.raw`[[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}]&&[\p{L}\p{Nl}]]`;
const SPACED = String.raw`[[\p{L}\p{N}]--${UNSPACED}]`;
/** Code points that extend the preceding character: marks, Hangul jamo and half-width kana voicing marks. */
const COMBINING = String.raw`[\p{M}\u1160-\u11ff\uff9e\uff9f]`;
const TOKEN_PATTERN = String.raw`(${UNSPACED}${COMBINING}*)|${SPACED}[${SPACED}\p{M}]*|[\p{So}\p{Sc}]`;
let tokenRegExp: RegExp | undefined;

/** Letters that have no Unicode decomposition into a base letter and an accent. */
const ASCII_EQUIVALENTS: Record<string, string> = { ø: 'o', ł: 'l', đ: 'd', æ: 'ae', œ: 'oe', ß: 'ss' };

/** Folds case, accents and width, and stems English words. ASCII other than letters and digits is removed. */
function normalizeWord(word: string): string {
  const folded = /^\w+$/.test(word)
    ? word.toLowerCase()
    : word
        .normalize('NFKD')
        .toUpperCase()
        .toLowerCase()
        .replace(/[øłđæœß]/g, (letter) => ASCII_EQUIVALENTS[letter] ?? letter)
        .replace(/[\u0300-\u036f]|[\ufe00-\ufe0f]|[^a-z\d\u0080-\uffff]/g, '');
  return /^[a-z]{3,32}$/.test(folded) ? stemmer(folded) : folded;
}

/** Yields each word. For an unspaced script, yields unigrams and bigrams. */
function* tokenize(text: string): Generator<[term: string, ...TextRange]> {
  let previous: [string, ...TextRange] | undefined;
  for (const { 0: word, 1: unspaced, index } of text.matchAll(
    (tokenRegExp ??= new RegExp(TOKEN_PATTERN, 'gv')),
  )) {
    const [term, end] = [normalizeWord(word), index + word.length];
    if (unspaced && previous?.[2] === index) yield [previous[0] + term, previous[1], end];
    if (term) yield [term, index, end];
    previous = unspaced ? [term, index, end] : undefined;
  }
}

export const extractTerms = (text: string): string[] => [...new Set(tokenize(text).map(([term]) => term))];

/** Returns the index terms of an owner and a category. They contain `_`, so `tokenize` never yields one. */
export const getScopeTerms = ({ owner, category }: MemoryScope): string[] =>
  Object.entries({ owner, category }).flatMap(([name, value]) =>
    value === undefined ? [] : `${name}_${hash('sha256', value).slice(0, 32)}`,
  );

/** Returns the sorted, non-overlapping ranges of `text` that contain query terms. */
export function findHighlights(text: string, isQueryTerm: (term: string) => boolean): TextRange[] {
  const ranges: TextRange[] = [];
  for (const [term, start, end] of tokenize(text)) {
    if (!isQueryTerm(term)) continue;
    const last = ranges.at(-1);
    if (last && start <= last[1]) last[1] = end;
    else ranges.push([start, end]);
  }
  return ranges;
}
