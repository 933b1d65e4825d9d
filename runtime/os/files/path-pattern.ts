import picomatch from 'picomatch';
import { foldPath } from './sensitive-paths.ts';

export type PathMatcher = (path: string) => boolean;

/**
 * Matches paths relative to a directory. As in `.gitignore`, a `pattern` with no inner slash matches at any
 * depth, and one that matches a directory matches its contents. With `ignoresCase`, it also matches every
 * spelling that a case-insensitive file system accepts.
 */
export function createPathMatcher(pattern: string, ignoresCase = false): PathMatcher {
  const glob = (ignoresCase ? foldPath(pattern) : pattern).replace(/\/+$/, '');
  const isAnchored = glob.includes('/');
  const isMatch = picomatch(glob.replace(/^\.?\//, ''), {
    dot: true,
    nonegate: true,
    flags: ignoresCase ? 'is' : 's',
  });
  return (path) =>
    (ignoresCase ? foldPath(path) : path)
      .split('/')
      .some((name, index, names) => isMatch(isAnchored ? names.slice(0, index + 1).join('/') : name));
}

/** The pattern that matches `path`, and no file of that name in another directory. */
export const toPathPattern = (path: string): string =>
  (path.includes('/') ? '' : './') + path.replace(/[\\*?[\]{}()!+@|]/g, '\\$&');
