import { truncate } from '../../lib/text.ts';

/**
 * Splits `text` into parts whose escaped length is at most `limit`, and whose concatenation is `text`.
 * Prefers a line boundary, then a word boundary, and never splits a surrogate pair.
 */
export function* splitMessage(
  text: string,
  limit: number,
  escape: (text: string) => string,
): Generator<string> {
  while (text !== '') {
    let part = truncate(text, limit);
    for (let size; (size = escape(part).length) > limit;)
      part = truncate(part, Math.floor((part.length * limit) / size));
    if (part !== text) {
      const boundaries = ['\n', ' '].map((separator) => part.lastIndexOf(separator) + 1);
      part = part.slice(
        0,
        boundaries.find((boundary) => boundary > part.length / 2),
      );
    }
    yield part;
    text = text.slice(part.length);
  }
}
