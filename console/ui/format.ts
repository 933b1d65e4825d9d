const PLACEHOLDER = '–';
const countFormat = new Intl.NumberFormat('en');
const compactFormat = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const usdFormat = new Intl.NumberFormat('en', { style: 'currency', currency: 'USD' });
const dateTimeFormat = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const timeFormat = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const shortDateTimeFormat = new Intl.DateTimeFormat(undefined, {
  dateStyle: 'medium',
  timeStyle: 'short',
  hourCycle: 'h23',
});

export const formatCount = (value: number): string => countFormat.format(value);
/** `12.3K` */
export const formatCompact = (value: number): string => compactFormat.format(value);
export const pluralize = (value: number, singularNoun: string, pluralNoun = `${singularNoun}s`): string =>
  `${formatCount(value)} ${value === 1 ? singularNoun : pluralNoun}`;
export const formatPercent = (value: number | null | undefined): string =>
  typeof value !== 'number' ? PLACEHOLDER : value > 0 && value < 1 ? '<1%' : `${Math.round(value)}%`;

/** `null` means that the price is unknown, which differs from a cost of 0. */
export function formatCost(usd: number | null | undefined): string {
  if (usd === undefined) return PLACEHOLDER;
  if (usd === null) return 'unpriced';
  if (usd > 0 && usd < 0.0001) return '<$0.0001';
  return usd > 0 && usd < 0.01 ? `$${usd.toFixed(4)}` : usdFormat.format(usd);
}

/** `340ms`, `9s`, `1m 15s`, `1h 02m`, `3d 04h` */
export function formatDuration(ms: number | null): string {
  if (ms === null) return PLACEHOLDER;
  if (ms < 1000) return `${Math.max(0, Math.floor(ms))}ms`;
  const seconds = Math.floor(ms / 1000);
  const formatPair = (large: number, unit: string, small: number, subunit: string) =>
    `${Math.floor(large)}${unit} ${String(Math.floor(small)).padStart(2, '0')}${subunit}`;
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return formatPair(seconds / 60, 'm', seconds % 60, 's');
  if (seconds < 86_400) return formatPair(seconds / 3600, 'h', (seconds / 60) % 60, 'm');
  return formatPair(seconds / 86_400, 'd', (seconds / 3600) % 24, 'h');
}

/** `just now`, `5m ago`, `in 2h` */
export function formatRelativeTime(time: number, now: number): string {
  const distanceMs = Math.abs(now - time);
  if (distanceMs < 1000 || (time < now && distanceMs < 5000)) return 'just now';
  const [largest] = formatDuration(distanceMs).split(' ');
  return time < now ? `${largest} ago` : `in ${largest}`;
}

export const formatDateTime = (time: number): string => dateTimeFormat.format(time);
/** The time of day, with the date unless it is today. */
export const formatClockTime = (time: number): string =>
  (new Date(time).toDateString() === new Date().toDateString() ? timeFormat : shortDateTimeFormat).format(
    time,
  );

/** `budget_exhausted` becomes `Budget exhausted`. */
export const humanize = (name: string): string =>
  name.charAt(0).toUpperCase() + name.slice(1).replaceAll('_', ' ');

/** Escapes control characters that would hide or reorder text, such as ANSI escapes and bidi overrides. */
export const escapeControls = (text: string): string =>
  text.replace(
    /(?!\r\n)[^\P{Cc}\n\t]|\p{Bidi_Control}/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
