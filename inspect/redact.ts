import { REDACTED, type Redactor } from '../runtime/lib/redaction.ts';
import { truncateWithNote } from '../runtime/lib/text.ts';

const MAX_TEXT_LENGTH = 300;
const MAX_DEPTH = 6;
const MAX_ENTRIES = 30;
/** The limit on the total value count, over all depths. */
const MAX_VALUES = 200;
const SECRET_KEY_PATTERN = /(secret|password|token|api_?key|authorization|cookie)$/i;

/** The context key of a service actor's effects, which may reference its config. */
const PORT_KEY = 'port';

const isPlainData = (value: object) =>
  Array.isArray(value) || [Object.prototype, null].includes(Object.getPrototypeOf(value) as object | null);

/**
 * Returns a size-limited JSON copy of a context or event, with secrets redacted. Class instances are not
 * traversed, because a context's `work` references the whole runtime.
 */
export function toRedactedJson(value: unknown, redactor: Redactor): unknown {
  const copyText = (text: string) => truncateWithNote(redactor.redact(text), MAX_TEXT_LENGTH);
  let remainingValues = MAX_VALUES;

  function copyValue(value: unknown, depth: number): unknown {
    remainingValues--;
    if (typeof value === 'string') return copyText(value);
    if (typeof value === 'number' || typeof value === 'boolean') return value;
    if (value === null || value === undefined) return null;
    if (typeof value !== 'object') return `[${typeof value}]`;
    if (!isPlainData(value)) return `[${value.constructor.name}]`;
    if (depth === MAX_DEPTH) return '[…]';

    const entries = Object.entries(value).filter(
      ([name, inner]) => name !== PORT_KEY || typeof inner !== 'object',
    );
    const copiedEntries: [string, unknown][] = [];
    for (const [name, inner] of entries) {
      if (copiedEntries.length === MAX_ENTRIES || remainingValues <= 0) break;
      copiedEntries.push([
        copyText(name),
        copyValue(SECRET_KEY_PATTERN.test(name) ? REDACTED : inner, depth + 1),
      ]);
    }
    if (copiedEntries.length < entries.length)
      copiedEntries.push(['…', `[${entries.length - copiedEntries.length} more]`]);
    return Array.isArray(value) ? copiedEntries.map(([, inner]) => inner) : Object.fromEntries(copiedEntries);
  }
  return copyValue(value, 0);
}
