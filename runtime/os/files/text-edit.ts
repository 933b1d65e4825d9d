import { explainMismatch, listMatchLines } from './edit-mismatch.ts';

export const MAX_EDIT_BYTES = 16 * 1024 * 1024;
export const TOO_LARGE_MESSAGE = 'edit_file handles files of up to 16 MB';

const toLf = (text: string) => text.replaceAll('\r\n', '\n');

/**
 * Replaces `oldText`, matched with LF line endings as `read_file` shows them. Unmatched text keeps its
 * bytes, and inserted lines use the file's dominant line ending.
 */
export function replaceText(text: string, oldText: string, newText: string, replaceAll: boolean) {
  const normalized = toLf(text);
  const search = toLf(oldText);
  const parts = normalized.split(search);
  const count = parts.length - 1;
  if (count === 0) throw new Error(explainMismatch(normalized, search, toLf(newText)));
  if (!replaceAll && normalized.indexOf(search) !== normalized.lastIndexOf(search)) {
    const matchCount = Math.max(count, 2);
    throw new Error(
      `old_text occurs ${matchCount} times, at lines ${listMatchLines(normalized, search)}. Include more of the text around it, or set replace_all`,
    );
  }
  if (text.length + count * (newText.length - search.length) > MAX_EDIT_BYTES)
    throw new Error(TOO_LARGE_MESSAGE);

  const crlfCount = text.length - normalized.length;
  if (crlfCount === 0) return { count, text: parts.join(toLf(newText)) };

  let offset = 0;
  const consume = (normalizedLength: number) => {
    const from = offset;
    for (let taken = 0; taken < normalizedLength; taken++) offset += text.startsWith('\r\n', offset) ? 2 : 1;
    return text.slice(from, offset);
  };
  const originals = parts.map((part) => {
    const original = consume(part.length);
    consume(search.length);
    return original;
  });
  const lineEnd = crlfCount * 2 >= normalized.split('\n').length - 1 ? '\r\n' : '\n';
  return { count, text: originals.join(toLf(newText).replaceAll('\n', lineEnd)) };
}
