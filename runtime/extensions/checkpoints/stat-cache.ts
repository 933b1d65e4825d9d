import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { openGit, runGit } from '../../os/git/git.ts';

const EMPTY_BLOB = 'e69de29bb2d1d6434b8b29ae775ad8c2e48c5391';
/** Git descends into a nested repository only if the index has an entry in it. */
const PLACEHOLDER = '.troupe-placeholder';

const toInput = (entries: string[]) => entries.map((entry) => `${entry}\0`).join('');
const escapePattern = (path: string) => path.replace(/[\\*?[ ]/g, '\\$&');

/** Returns the nearest directory at or above `directory` that has a `.git`. It does not search above `ceiling`. */
export function findRepositoryRoot(directory: string, ceiling: string): string | undefined {
  if (existsSync(join(directory, '.git'))) return directory;
  const parent = dirname(directory);
  return parent === directory || parent === ceiling ? undefined : findRepositoryRoot(parent, ceiling);
}

interface StatCacheOptions {
  workspace: string;
  /** The root of the repository that contains `workspace`, whose ignore rules apply. */
  repositoryRoot: string | undefined;
  gitDir: string;
  indexFile: string;
  /** Absolute paths in `workspace` that are never listed. */
  excludedPaths: string[];
}

/** A git index of Troupe's own, which finds the files that may have changed as fast as `git status` does. */
export class StatCache {
  /** The files that the user's repository tracks although they match an ignore rule. */
  trackedIgnoredPaths: string[] = [];
  #workTree: string;
  readonly #excludeOptions = ['--exclude-standard'];

  private constructor(private readonly options: StatCacheOptions) {
    this.#workTree = options.workspace;
  }

  /** Starts with an empty index. It only reads the user's repository. */
  static async create(options: StatCacheOptions, signal: AbortSignal): Promise<StatCache> {
    const cache = new StatCache(options);
    await rm(options.indexFile, { force: true });
    await rm(`${options.indexFile}.lock`, { force: true });
    // A workspace whose `.git` is unusable is treated as a plain directory.
    await cache.#adoptIgnoreRules(signal).catch(() => signal.throwIfAborted());
    for (const path of options.excludedPaths)
      cache.#excludeOptions.push(`--exclude=/${escapePattern(relative(cache.#workTree, path))}`);
    return cache;
  }

  /** Lists the paths that are not indexed or whose metadata differs from the index, except ignored ones. */
  async listDirtyPaths(signal: AbortSignal): Promise<string[]> {
    const [modified, untracked] = await Promise.all([
      this.#run(['diff-files', '-z', '--name-only', '--relative', '--ignore-submodules'], signal),
      this.#listUntracked(signal),
    ]);
    return [...modified.filter((path) => !path.endsWith(PLACEHOLDER)), ...untracked];
  }

  async update(existingPaths: string[], removedPaths: string[], signal: AbortSignal): Promise<void> {
    const update = (options: string[], paths: string[]) =>
      this.#run(['update-index', ...options, '-z', '--stdin'], signal, toInput(paths));
    if (removedPaths.length > 0) await update(['--force-remove'], removedPaths);
    await update(['--add', '--replace', '--info-only'], existingPaths);
  }

  async #adoptIgnoreRules(signal: AbortSignal): Promise<void> {
    const { workspace, repositoryRoot } = this.options;
    if (!repositoryRoot) return;
    const git = openGit(workspace, signal);
    // Git would list nothing in a workspace that its repository ignores.
    if (workspace !== repositoryRoot && (await git.tryRun('check-ignore', '--no-index', workspace))) return;
    this.#workTree = repositoryRoot;
    const excludeFile = resolve(workspace, await git.run('rev-parse', '--git-path', 'info/exclude'));
    if (existsSync(excludeFile)) this.#excludeOptions.push(`--exclude-from=${excludeFile}`);
    this.trackedIgnoredPaths = await git.list(
      'ls-files',
      '-z',
      '--cached',
      '--ignored',
      '--exclude-standard',
    );
  }

  async #listUntracked(signal: AbortSignal): Promise<string[]> {
    const paths = await this.#run(['ls-files', '-z', '--others', ...this.#excludeOptions], signal);
    const placeholders = paths
      .filter((path) => path.endsWith('/'))
      .map((path) => relative(this.#workTree, join(this.options.workspace, path, PLACEHOLDER)))
      .map((path) => `100644 ${EMPTY_BLOB}\t${path}`);
    if (placeholders.length === 0) return paths;
    await this.#run(['update-index', '-z', '--index-info'], signal, toInput(placeholders));
    return this.#listUntracked(signal);
  }

  async #run(args: string[], signal: AbortSignal, input?: string): Promise<string[]> {
    const { workspace, gitDir, indexFile } = this.options;
    const env = { GIT_DIR: gitDir, GIT_WORK_TREE: this.#workTree, GIT_INDEX_FILE: indexFile };
    return (await runGit(workspace, args, { env, input, signal })).toString().split('\0').filter(Boolean);
  }
}
