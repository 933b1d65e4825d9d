export const REDACTED = '[redacted]';

/** A short word is a placeholder, such as the key of a local model server, and occurs in ordinary text. */
const isPlaceholder = (value: string) => value.length < 6 || /^[a-z]{6,7}$/i.test(value);

/** The secret inside a larger value: a URL's password, an authorization header's token, or the value in `name=value`. */
const EMBEDDED_SECRET =
  /(?<=:\/\/[^\s/:@]*:)[^\s/@]+(?=@)|(?<=\b(?:Bearer|Basic)(?: |%20))[^\s,]+|(?<=(?:^|,)[\w-]+=)[^\s,]+/g;
/** An embedded value is often a common word, such as the password `postgres`. */
const isCommonWord = (value: string) => /^[a-z]{1,15}$/i.test(value);

/** The note that marks where a command's output, a file's line or a tool's result was truncated. */
const TRUNCATION_NOTE = /(\n\[(?:\d+ bytes left out|\d+ more characters|Line \d+ is cut)[^\]\n]*\]\n?)/;
const MIN_FRAGMENT_LENGTH = 4;

function listEncodings(secret: string, isExempt: (value: string) => boolean): string[] {
  const embedded = (secret.match(EMBEDDED_SECRET) ?? []).filter((part) => !isCommonWord(part));
  // A shell joins or indents the lines of a key.
  const lines = secret.includes('\n') ? (secret.match(/[\w+/=-]{32,}/g) ?? []) : [];
  return [secret, ...embedded, ...lines]
    .filter((value) => !isExempt(value))
    .flatMap((value) => [
      value,
      JSON.stringify(value).slice(1, -1),
      encodeURIComponent(value.toWellFormed()),
    ]);
}

/** A numeric secret does not match inside a longer number, such as a timestamp in a JSON result. */
const toPatternSource = (secret: string) =>
  /^\d+$/.test(secret) ? `(?<![\\d.])${secret}(?!\\d)` : RegExp.escape(secret);

/** Redacts known secret values. Secrets are never removed, since running work keeps its initial config. */
export class Redactor {
  readonly #secrets = new Set<string>();
  #pattern: RegExp | undefined;

  constructor(
    private readonly label = REDACTED,
    private readonly isExempt = isPlaceholder,
  ) {}

  addSecrets(values: Iterable<string | undefined>): void {
    const sizeBefore = this.#secrets.size;
    for (const value of values)
      for (const form of listEncodings(value?.trim() ?? '', this.isExempt)) this.#secrets.add(form);
    if (this.#secrets.size === sizeBefore) return;
    // A secret that contains another must match first, or its remainder would show.
    const longestFirst = [...this.#secrets].sort((a, b) => b.length - a.length);
    this.#pattern = new RegExp(longestFirst.map(toPatternSource).join('|'), 'g');
  }

  /** Adds the values of these environment variables. */
  addVariables(names: readonly string[]): void {
    this.addSecrets(names.map((name) => process.env[name]));
  }

  /** Replaces each secret in `text`, and each part of one that a truncation has split. */
  redact(text: string): string {
    if (!this.#pattern) return text;
    const redacted = text.replace(this.#pattern, this.label);
    if (!redacted.includes('\n[')) return redacted;
    // `split` keeps the notes, at the odd indexes.
    const parts = redacted.split(TRUNCATION_NOTE);
    for (let index = 1; index < parts.length; index += 2) {
      parts[index - 1] = this.#redactFragment(parts[index - 1] ?? '', 'end');
      parts[index + 1] = this.#redactFragment(parts[index + 1] ?? '', 'start');
    }
    return parts.join('');
  }

  /** `redact` for every string in a JSON text. Returns `json` itself if it holds no secret. */
  redactJson(json: string): string {
    if (!this.#pattern || json.search(this.#pattern) < 0) return json;
    const redactValue = (_key: string, value: unknown) =>
      typeof value === 'string' ? this.redact(value) : value;
    return JSON.stringify(JSON.parse(json, redactValue));
  }

  /** Redacts the beginning of a secret at the `end` of `text`, or the rest of one at its `start`. */
  #redactFragment(text: string, side: 'start' | 'end'): string {
    let longest = MIN_FRAGMENT_LENGTH - 1;
    for (const secret of this.#secrets) {
      for (let length = secret.length - 1; length > longest; length--) {
        const isFragment =
          side === 'end' ? text.endsWith(secret.slice(0, length)) : text.startsWith(secret.slice(-length));
        if (isFragment) longest = length;
      }
    }
    if (longest < MIN_FRAGMENT_LENGTH) return text;
    return side === 'end' ? text.slice(0, -longest) + this.label : this.label + text.slice(longest);
  }
}

/** Redacts an error from the service that was sent `secrets`. It may echo them, so short ones count too. */
export function redactSecrets(text: string, secrets: Iterable<string | undefined>, label: string): string {
  const redactor = new Redactor(label, (value) => value === '');
  redactor.addSecrets(secrets);
  return redactor.redact(text);
}
