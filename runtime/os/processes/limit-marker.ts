import { hash } from 'node:crypto';
import { hasProcfs, readLimits } from './procfs.ts';

/*
 * A process can clear or overwrite its environment, so a command's marker is also stored in a soft
 * resource limit that Linux does not enforce. It is inherited across fork and exec, and any user can read it.
 */

/** In order of use: a nested daemon uses the second limit, which preserves the outer marker. */
const LIMITS = [
  // The file lock limit is -x in bash and -w in dash.
  { pattern: /^Max file locks +(\S+)/m, unit: 1, options: ['-x', '-w'] },
  { pattern: /^Max resident set +(\S+)/m, unit: 1024, options: ['-m'] },
];

const ownLimits = hasProcfs ? (readLimits(process.pid) ?? '') : '';
const usedLimit = LIMITS.find(({ pattern }) => pattern.exec(ownLimits)?.[1] === 'unlimited') ?? LIMITS.at(-1);

/** 52 bits of the marker's hash, above any value that an administrator would set. */
export const getLimitMarker = (marker: string): number =>
  2 ** 52 + Number.parseInt(hash('sha256', marker).slice(0, 13), 16);

/** A shell statement that marks the shell and all its descendants with `marker`. */
export function createMarkStatement(marker: string): string {
  if (!hasProcfs || !usedLimit) return ':';
  const value = getLimitMarker(marker);
  return `{ ${usedLimit.options.map((option) => `ulimit -S ${option} ${value}`).join(' || ')}; } 2>/dev/null`;
}

/** The candidate markers in the text of /proc/PID/limits, outermost first. An unlimited one is NaN. */
export const parseLimitMarkers = (limits: string): number[] =>
  LIMITS.map(({ pattern, unit }) => Number(pattern.exec(limits)?.[1]) / unit);
