import { existsSync } from 'node:fs';
import { mkdir, rename } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import type { Checkout } from './checkout.ts';
import { scanSubmodules } from './submodules.ts';

/** Match installed dependencies, caches and checklist copies, by name or by marker file. */
const DISPOSABLE_NAME = /(^|\/)(node_modules|__pycache__|\.troupe)(\/|$)/;
const DISPOSABLE_MARKERS = ['CACHEDIR.TAG', 'pyvenv.cfg'];
const IGNORED = '!! ';

const isDisposable = (root: string, name: string) =>
  DISPOSABLE_NAME.test(name) ||
  DISPOSABLE_MARKERS.some((marker) =>
    [name, dirname(name)].some((directory) => existsSync(join(root, directory, marker))),
  );

/** Lists the ignored paths to keep, including those in submodules. Null if there is uncommitted work. */
async function listIgnored(checkout: Checkout): Promise<string[] | null> {
  const { git, gitDir, path } = checkout;
  if (existsSync(join(gitDir, 'MERGE_HEAD'))) return null;
  const { submodules, problems } = await scanSubmodules(checkout);
  if (problems.length > 0) return null;
  const entries = await git.list(
    'status',
    '-z',
    '--untracked-files=normal',
    '--ignored=matching',
    '--ignore-submodules=dirty',
  );
  if (!entries.every((entry) => entry.startsWith(IGNORED))) return null;
  const names = entries.map((entry) => entry.slice(IGNORED.length));
  const ignored = names.filter((name) => !isDisposable(path, name)).map((name) => join(path, name));
  for (const submodule of submodules) {
    const unexportedCommit = await submodule.git.run(
      'rev-list',
      '--max-count=1',
      '--all',
      '--not',
      'HEAD',
      '--remotes',
      '--tags',
      '--alternate-refs',
    );
    const nested = unexportedCommit ? null : await listIgnored(submodule);
    if (!nested) return null;
    ignored.push(...nested);
  }
  return ignored;
}

/** Moves ignored files to `directory`. Returns false and moves nothing if removal would lose work. */
export async function prepareRemoval(checkout: Checkout, directory: string): Promise<boolean> {
  const { git, gitDir, path } = checkout;
  // Commits on a detached HEAD exist nowhere else.
  if (existsSync(join(gitDir, 'locked')) || !(await git.tryRun('symbolic-ref', '--quiet', 'HEAD')))
    return false;
  const ignored = await listIgnored(checkout);
  for (const file of ignored ?? []) {
    const destination = join(directory, relative(path, file));
    await mkdir(dirname(destination), { recursive: true });
    await rename(file, destination);
  }
  return ignored !== null;
}
