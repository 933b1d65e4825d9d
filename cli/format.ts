import { toSingleLine } from './terminal.ts';

const padTwoDigits = (number: number) => String(number).padStart(2, '0');

/** `9s`, `1m15s`, `1h02m05s`. */
export function formatDuration(ms: number): string {
  const seconds = Math.floor(Math.max(0, ms) / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds}s`;
  if (minutes < 60) return `${minutes}m${padTwoDigits(seconds % 60)}s`;
  return `${Math.floor(minutes / 60)}h${padTwoDigits(minutes % 60)}m${padTwoDigits(seconds % 60)}s`;
}

/** The local time of day. */
export const formatTime = (unixMs: number): string => new Date(unixMs).toTimeString().slice(0, 8);

/** The local date and time. */
export function formatDateTime(unixMs: number): string {
  const date = new Date(unixMs);
  return `${date.getFullYear()}-${padTwoDigits(date.getMonth() + 1)}-${padTwoDigits(date.getDate())} ${formatTime(unixMs)}`;
}

/** Null means that the price is unknown, which is distinct from zero. */
export const formatCost = (usd: number | null): string =>
  usd === null ? 'unpriced' : `$${Number(usd.toFixed(4))}`;

/** Aligns columns. A string row is printed unchanged. The last column is not padded, to suit free text. */
export function formatTable(rows: (string[] | string)[]): string {
  const cleaned = rows.map((row) => (typeof row === 'string' ? row : row.map(toSingleLine)));
  const widths: number[] = [];
  for (const row of cleaned) {
    if (typeof row !== 'string')
      row.forEach(({ length }, index) => (widths[index] = Math.max(widths[index] ?? 0, length)));
  }
  const alignRow = (row: string[]) =>
    row.map((cell, index) => (index === row.length - 1 ? cell : cell.padEnd(widths[index] ?? 0))).join('  ');
  return cleaned.map((row) => (typeof row === 'string' ? row : alignRow(row).trimEnd())).join('\n');
}
