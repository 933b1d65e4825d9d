import { maybeYield } from '../../lib/time-slicer.ts';
import type { Store } from '../../store/store.ts';
import type { MemoryScope } from './entry.ts';
import { extractTerms, getScopeTerms } from './terms.ts';

/*
 * FTS5's bm25() computes term frequencies over all owners, so one owner's memories would affect
 * another's ranking. It also scores every match in one uninterruptible call.
 */

const QUERY_LIMITS = { characters: 8000, terms: 128 };
/** A term with fewer matches than this is always scored. */
const RARE_TERM_THRESHOLD = 300;
/** Scoring stops after this many matches: the remaining terms are too common to affect the ranking. */
const MAX_SCORED_MATCHES = 150_000;
const MIN_PREFIX_LENGTH = 3;
const MAX_RESULTS = 200;

export interface Ranking {
  /** Sorted by descending score. */
  results: { id: number; score: number }[];
  isQueryTerm: (term: string) => boolean;
}

interface Corpus {
  scope: MemoryScope;
  size: number;
  lastId: number;
}

const MATCH_QUERY = 'SELECT rowid FROM memory_terms WHERE memory_terms MATCH ?';

/** Returns the id of the match at `offset`, newest first. A lower id indicates a rarer term. */
const findNthMatch = (store: Store, match: string, offset: number) =>
  store.prepare<{ rowid: number }>(`${MATCH_QUERY} ORDER BY rowid DESC LIMIT 1 OFFSET ?`).get(match, offset)
    ?.rowid;

/** Fetches the ids as one JSON array, which is much faster than one row per id. */
function findAllMatches(store: Store, match: string): number[] {
  const row = store
    .prepare<{ ids: string }>(`SELECT json_group_array(rowid) AS ids FROM (${MATCH_QUERY})`)
    .get(match);
  return JSON.parse(row?.ids ?? '[]') as number[];
}

/** Returns the `MAX_RESULTS` highest scores. Ties are broken by recency. */
function selectTopResults(scores: Float32Array): Ranking['results'] {
  const results: Ranking['results'] = [];
  const trim = () => results.sort((a, b) => b.score - a.score).splice(MAX_RESULTS);
  for (let id = scores.length - 1, minScore = 0; id > 0; id--) {
    const score = scores[id] ?? 0;
    if (score <= minScore || results.push({ id, score }) < 2 * MAX_RESULTS) continue;
    minScore = trim()[0]?.score ?? 0;
  }
  trim();
  return results;
}

/** Penalizes long memories, which match more terms by chance. */
function normalizeByLength(store: Store, results: Ranking['results']): Ranking['results'] {
  const size = store.prepare<{ bytes: number }>(
    'SELECT octet_length(content) AS bytes FROM memories WHERE id = ?',
  );
  return results
    .map(({ id, score }) => ({
      id,
      score: score / (1 + Math.log2(1 + (size.get(id)?.bytes ?? 0) / 200) / 10),
    }))
    .sort((a, b) => b.score - a.score);
}

/** Scores each memory by the sum of the inverse document frequencies, within `scope`, of its query terms. */
export async function rankMemories(
  store: Store,
  query: string,
  { scope, size, lastId }: Corpus,
): Promise<Ranking> {
  const terms = extractTerms(query.slice(0, QUERY_LIMITS.characters)).slice(0, QUERY_LIMITS.terms);
  const scopeClauses = getScopeTerms(scope).map((term) => ` AND ${term}`);
  // A term contains no quote, so a query cannot inject FTS5 syntax.
  const toMatchExpression = (term: string, isPrefix = false) =>
    `"${term}"${isPrefix ? '*' : ''}${scopeClauses.join('')}`;

  // The last word is matched as a prefix if it has no exact match, to support search-as-you-type.
  const last = terms.at(-1) ?? '';
  const isPartialWord =
    last.length >= MIN_PREFIX_LENGTH && findNthMatch(store, toMatchExpression(last), 0) === undefined;

  const plan: { match: string; commonness: number }[] = [];
  for (const term of terms) {
    const match = toMatchExpression(term, isPartialWord && term === last);
    plan.push({ match, commonness: findNthMatch(store, match, RARE_TERM_THRESHOLD) ?? 0 });
    await maybeYield();
  }

  const scores = new Float32Array(lastId + 1);
  let scoredCount = 0;
  for (const { match } of plan.sort((a, b) => a.commonness - b.commonness)) {
    const ids = findAllMatches(store, match);
    const idf = Math.log(1 + (Math.max(size - ids.length, 0) + 0.5) / (ids.length + 0.5));
    for (const id of ids) scores[id] = (scores[id] ?? 0) + idf;
    await maybeYield();
    if ((scoredCount += ids.length) >= MAX_SCORED_MATCHES) break;
  }

  const queryTerms = new Set(terms);
  return {
    results: normalizeByLength(store, selectTopResults(scores)),
    isQueryTerm: (term) => queryTerms.has(term) || (isPartialWord && term.startsWith(last)),
  };
}
