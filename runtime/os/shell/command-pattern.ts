import type { ShellWord } from './parse-script.ts';

/** Each word is the literal text around its wildcards. `ANY_WORDS` is a `*` that stands alone. */
export type CommandPattern = readonly (readonly string[])[];

const ANY_WORDS: readonly string[] = ['', ''];
const WORD = /(?:'[^']*'|"[^"]*"|[^\s'"])+/g;
const QUOTED = /'[^']*'|"[^"]*"/g;

/** Programs whose first argument selects what they do. */
const SUBCOMMAND_PROGRAMS = new Set(
  'bun cargo deno dotnet gh git go gradle just make mvn npm pip pnpm poetry uv yarn'.split(' '),
);
/** Subcommands whose next argument selects what they do. */
const DISPATCHING_SUBCOMMAND = /^(run|exec|dlx|x|task|tool)$/;

function parseWord(word: string): readonly string[] {
  if (word === '*') return ANY_WORDS;
  const literals = [''];
  for (const [token] of word.matchAll(/'[^']*'|"[^"]*"|[^'"*]+|\*/g)) {
    if (token === '*') literals.push('');
    else literals[literals.length - 1] += /^['"]/.test(token) ? token.slice(1, -1) : token;
  }
  return literals;
}

/** Throws if `text` is not one simple command. */
export function parseCommandPattern(text: string): CommandPattern {
  const unquoted = text.replace(QUOTED, '');
  if (/['"]/.test(unquoted)) throw new Error('has an unclosed quote');
  const [operator] = /[;&|<>()$`\\\n]/.exec(unquoted) ?? [];
  if (operator)
    throw new Error(
      `has an unquoted ${JSON.stringify(operator)}. A rule names one command, so write a rule for each`,
    );
  // Other tools use this suffix for any arguments. Here it is valid only for script names, as in `npm run test:*`.
  if (unquoted.endsWith(':*') && !text.includes(' run '))
    throw new Error('ends in ":*". To match any arguments, end it with " *"');
  return (text.match(WORD) ?? []).map(parseWord);
}

function matchesWord([first = '', ...rest]: readonly string[], word: string): boolean {
  const last = rest.pop();
  if (last === undefined) return word === first;
  if (!word.startsWith(first)) return false;
  let position = first.length;
  for (const literal of rest) {
    const index = word.indexOf(literal, position);
    if (index < 0) return false;
    position = index + literal.length;
  }
  return word.slice(position).endsWith(last);
}

/**
 * With `certainty` "always", whether `words` match for every value of their expansions. With "possibly",
 * whether they match for some value.
 */
export function matchesCommand(
  pattern: CommandPattern,
  words: readonly ShellWord[],
  certainty: 'always' | 'possibly',
): boolean {
  // `reached[n]` is true if the words so far can match the first n words of the pattern.
  let reached = [true, ...pattern.map(() => false)];
  const skipWildcards = () =>
    pattern.forEach((expected, index) => (reached[index + 1] ||= expected === ANY_WORDS && !!reached[index]));
  skipWildcards();
  for (const word of words) {
    const first = reached.indexOf(true);
    if (first < 0) return false;
    reached = reached.map((wasReached, index, previous) => {
      if (word === null && certainty === 'possibly') return index >= first;
      const expected = pattern[index - 1];
      if (expected === ANY_WORDS) return wasReached;
      return !!expected && !!previous[index - 1] && word !== null && matchesWord(expected, word);
    });
    skipWildcards();
  }
  return !!reached.at(-1);
}

export const quoteWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`;

/** A pattern for the subcommand of `words`, such as `npm test *`, or else for exactly those words. */
export function suggestCommandPattern(words: readonly ShellWord[]): string | undefined {
  const [program, subcommand] = words;
  const prefix = words.slice(0, program === 'gh' || DISPATCHING_SUBCOMMAND.test(subcommand ?? '') ? 3 : 2);
  const isName = (word: ShellWord) => /^[a-z][\w:-]*$/.test(word ?? '');
  if (SUBCOMMAND_PROGRAMS.has(program ?? '') && words.length > 1 && prefix.every(isName))
    if (prefix.length > 2 || !DISPATCHING_SUBCOMMAND.test(subcommand ?? '')) return `${prefix.join(' ')} *`;
  return words.every((word) => word !== null) ? words.map(quoteWord).join(' ') : undefined;
}
