/** The first `limit` UTF-16 units of `text`, or one fewer to avoid splitting a surrogate pair. */
export function truncate(text: string, limit: number): string {
  if (text.length <= limit) return text;
  const splitsPair = (text.codePointAt(limit - 1) ?? 0) > 0xffff;
  return text.slice(0, splitsPair ? limit - 1 : limit);
}

/** Like `truncate`, but appends the number of omitted characters. */
export function truncateWithNote(text: string, limit: number): string {
  const prefix = truncate(text, limit);
  return prefix === text ? text : `${prefix}\n[${text.length - prefix.length} more characters]`;
}

/** The start of `text` as a single line of at most `limit` characters, for use as a label. */
export function toHeadline(text: string, limit = 60): string {
  const line = truncate(text.trimStart(), limit * 4)
    .replace(/\s+/g, ' ')
    .trimEnd();
  return line.length > limit ? `${truncate(line, limit - 1)}…` : line;
}

/** The last `limit` characters of `output`, where a failed command usually prints its error. */
export const truncateToTail = (output: string, limit = 1500): string =>
  output.length > limit ? `…${output.slice(-limit).toWellFormed()}` : output;

/** Strips the byte order mark and converts CRLF to LF. */
export const normalizeText = (source: string): string =>
  source.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');

export const formatUsd = (usd: number): string => `$${Number(usd.toFixed(4))}`;
