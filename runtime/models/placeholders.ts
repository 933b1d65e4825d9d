const PLACEHOLDER = /\{\{\s*(message|last|result(?:\.[\w-]+)*)\s*\}\}/g;
const SINGLE_PLACEHOLDER = new RegExp(`^${PLACEHOLDER.source}$`);

/** Returns the value of a placeholder such as `message` or `result.batch_id`. */
export type PlaceholderLookup = (name: string) => unknown;

export const stringifyValue = (value: unknown): string =>
  typeof value === 'string' ? value : JSON.stringify(value);

export const listPlaceholders = (text: string): string[] =>
  Array.from(text.matchAll(PLACEHOLDER), ([, name = '']) => name);

export const fillText = (template: string, lookup: PlaceholderLookup): string =>
  template.replace(PLACEHOLDER, (_, name: string) => stringifyValue(lookup(name)));

/** Fills every string in a JSON value. A string that is one placeholder takes the type of its value. */
export function fillJson(template: unknown, lookup: PlaceholderLookup): unknown {
  if (typeof template === 'string') {
    const name = SINGLE_PLACEHOLDER.exec(template)?.[1];
    return name ? lookup(name) : fillText(template, lookup);
  }
  if (Array.isArray(template)) return template.map((item) => fillJson(item, lookup));
  if (typeof template !== 'object' || template === null) return template;
  return Object.fromEntries(Object.entries(template).map(([key, item]) => [key, fillJson(item, lookup)]));
}

/** Returns the quote character that is unclosed at the end of the shell source `code`, if any. */
const findOpenQuote = (code: string) =>
  /['"]/.exec(code.replace(/\\.|'[^']*'|"(?:\\.|[^"\\])*"|(['"]).*/gs, '$1'))?.[0];

/**
 * Fills a shell command. Values are passed in variables, whose contents the shell never parses as code, so
 * they are safe whether the placeholder is unquoted, single-quoted or double-quoted.
 */
export function fillCommand(template: string, lookup: PlaceholderLookup): string {
  const assignments: string[] = [];
  const command = template.replace(PLACEHOLDER, (_, name: string, offset: number) => {
    const variable = `text${assignments.length + 1}_`;
    assignments.push(`${variable}='${stringifyValue(lookup(name)).replaceAll("'", `'\\''`)}'; `);
    const quote = findOpenQuote(template.slice(0, offset)) ?? '';
    return `${quote}"$${variable}"${quote}`;
  });
  return assignments.join('') + command;
}
