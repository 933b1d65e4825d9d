import { posix } from 'node:path';
import picomatch from 'picomatch';
import type { Task } from './plan.ts';

const GLOB = /[*?[\]{}]/;
const HAS_EXTENSION = /.\.[\w{},]+$/;

/** Lower-cases `path`, because some file systems are case-insensitive. */
const splitPath = (path: string) =>
  posix
    .normalize(
      path
        .toLowerCase()
        .replaceAll('\\', '/')
        .replace(/\{[^{}/]*\/.*/, '**'),
    )
    .split('/')
    .filter((name) => name !== '' && name !== '.');

function namesOverlap(a: string, b: string): boolean {
  if (a === b) return true;
  if (!GLOB.test(a)) return GLOB.test(b) && picomatch.isMatch(a, b, { dot: true });
  if (!GLOB.test(b)) return namesOverlap(b, a);
  const [left, right] = [a.split(GLOB), b.split(GLOB)];
  const [headA = '', headB = '', tailA = '', tailB = ''] = [left[0], right[0], left.at(-1), right.at(-1)];
  return (
    (headA.startsWith(headB) || headB.startsWith(headA)) && (tailA.endsWith(tailB) || tailB.endsWith(tailA))
  );
}

function pathsOverlap(a: string[], b: string[]): boolean {
  for (const [depth, name] of a.entries()) {
    const other = b[depth];
    if (other === undefined) break;
    if (name.includes('**') || other.includes('**')) {
      const [fileA = '', fileB = ''] = [a.at(-1), b.at(-1)];
      return !HAS_EXTENSION.test(fileA) || !HAS_EXTENSION.test(fileB) || namesOverlap(fileA, fileB);
    }
    if (!namesOverlap(name, other)) return false;
  }
  // The paths are equal, or the shorter one is an ancestor of the other.
  return true;
}

/** Whether a file could match both scopes. Globs overlap unless they are provably disjoint. */
export function scopesOverlap(a: readonly string[], b: readonly string[]): boolean {
  const others = b.map(splitPath);
  return a.map(splitPath).some((path) => others.some((other) => pathsOverlap(path, other)));
}

/** Whether two tasks must not run at once. */
export function tasksOverlap(a: Task, b: Task): boolean {
  const shareRepo =
    a.segments.length === 0 || a.segments.some(({ repo }) => b.segments.some((other) => other.repo === repo));
  return shareRepo && scopesOverlap(a.files, b.files);
}
