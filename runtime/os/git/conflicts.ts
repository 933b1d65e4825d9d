import { lstat, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Checkout } from './checkout.ts';

const CONFLICT_MARKER = /^(<{7,}|>{7,}) /m;
const getModifiedTime = async (file: string) => (await lstat(file).catch(() => null))?.mtimeMs ?? 0;

/**
 * Lists the files with unresolved conflicts. A file is resolved if it has no markers and was saved or staged
 * after the merge, because a binary or deleted file conflicts without markers.
 */
export async function listUnresolvedFiles({
  git,
  gitDir,
  path,
  base,
  upstream,
}: Checkout): Promise<string[]> {
  const listChangedFiles = (...args: string[]) =>
    git.list(
      'diff',
      '-z',
      '--name-only',
      '--no-renames',
      '--no-textconv',
      '--ignore-submodules=dirty',
      ...args,
      '--',
    );
  const unmerged = new Set(await listChangedFiles('--diff-filter=U'));
  // Markers may be staged or committed. A merge can add them only to files that upstream changed.
  const withMarkerLines = new Set(await listChangedFiles(`-G${CONFLICT_MARKER.source}`, upstream));
  if (unmerged.size + withMarkerLines.size === 0) return [];
  const incoming = new Set(await listChangedFiles(base, upstream));
  const mergedAt = await getModifiedTime(join(gitDir, 'MERGE_HEAD'));

  const unresolved = [];
  for (const name of unmerged.union(withMarkerLines.intersection(incoming))) {
    const file = join(path, name);
    const isUnmodified = unmerged.has(name) && (await getModifiedTime(file)) <= mergedAt;
    if (isUnmodified || CONFLICT_MARKER.test(await readFile(file, 'latin1').catch(() => '')))
      unresolved.push(name);
  }
  return unresolved.sort();
}
