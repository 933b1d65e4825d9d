import { createReadStream, createWriteStream, existsSync } from 'node:fs';
import { chmod, mkdir, mkdtempDisposable, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import Database from 'better-sqlite3';
import { getErrorMessage, Refusal } from '../../lib/refusal.ts';
import { getDatabasePath, getPartialDatabasePath, readFormat } from '../../store/database.ts';
import { migrations } from '../../tree/migrations/index.ts';
import { syncToDisk } from '../../store/disk.ts';
import { SELECT_ARCHIVE_FILES, type ArchiveFile, getArchiveDirectory } from './archive.ts';
import { PENDING_APPEND_KEY } from './archive-writer.ts';

/** The only other file that is copied. The operator token is omitted: it grants access to the daemon. */
const CONFIG_FILE = 'troupe.toml';

export interface BackupResult {
  folder: string;
  archives: number;
}

/** Returns false if `from` does not exist. */
async function copyFile(from: string, to: string, size = Infinity): Promise<boolean> {
  if (!existsSync(from)) return false;
  await mkdir(dirname(to), { recursive: true, mode: 0o700 });
  await pipeline(
    createReadStream(from, { end: size - 1 }),
    createWriteStream(to, { flags: 'wx', mode: 0o600 }),
  );
  await syncToDisk(to, dirname(to));
  return true;
}

/** Copies a consistent snapshot of the database, and returns the archive sizes that it indexes. */
function copyDatabase(from: string, to: string): ArchiveFile[] {
  using resources = new DisposableStack();
  const source = resources.adopt(new Database(from, { readonly: true }), (db) => db.close());
  // SQLite's backup API would restart after each of the daemon's commits.
  source.prepare('VACUUM INTO ?').run(to);
  const copy = resources.adopt(new Database(to), (db) => db.close());
  // The backup omits an uncommitted append, so there is nothing to roll back.
  copy.prepare('DELETE FROM meta WHERE key = ?').run(PENDING_APPEND_KEY);
  return copy.prepare<[], ArchiveFile>(SELECT_ARCHIVE_FILES).all();
}

/** Writes into the empty `directory`, and returns the archive count. The final rename marks it complete. */
async function writeBackup(dataDir: string, directory: string): Promise<number> {
  const partial = getPartialDatabasePath(directory);
  // The exclusive create fails for a concurrent backup into the same directory.
  await writeFile(partial, '', { flag: 'wx', mode: 0o600 });
  try {
    await syncToDisk(directory);
    let archiveCount = 0;
    for (const { file, size } of copyDatabase(getDatabasePath(dataDir), partial)) {
      if (
        await copyFile(
          join(getArchiveDirectory(dataDir), file),
          join(getArchiveDirectory(directory), file),
          size,
        )
      )
        archiveCount++;
    }
    await copyFile(join(dataDir, CONFIG_FILE), join(directory, CONFIG_FILE));
    await syncToDisk(partial);
    await rename(partial, getDatabasePath(directory));
    await syncToDisk(directory);
    return archiveCount;
  } catch (error) {
    for (const path of [getArchiveDirectory(directory), join(directory, CONFIG_FILE), partial])
      await rm(path, { recursive: true, force: true });
    throw error;
  }
}

/** Writes to a temporary sibling and renames it, so that `directory` is either absent or complete. */
async function writeBackupAtomically(dataDir: string, directory: string): Promise<number> {
  await mkdir(dirname(directory), { recursive: true, mode: 0o700 });
  await using staging = await mkdtempDisposable(join(dirname(directory), `.${basename(directory)}.partial-`));
  const archiveCount = await writeBackup(dataDir, staging.path);
  await rename(staging.path, directory);
  await syncToDisk(dirname(directory));
  return archiveCount;
}

/** Copies `dataDir` into the new or empty directory `target`. Safe while a daemon is using `dataDir`. */
export async function createBackup(dataDir: string, target: string): Promise<BackupResult> {
  const [database, directory] = [getDatabasePath(resolve(dataDir)), resolve(target)];
  if (!existsSync(database) || readFormat(database, migrations.length) === 0) {
    throw new Refusal(
      'unknown',
      `There is no Troupe database in ${resolve(dataDir)}. Specify the data directory with --data-dir.`,
    );
  }
  if (existsSync(directory) && (await readdir(directory).catch(() => undefined))?.length !== 0) {
    throw new Refusal(
      'conflict',
      `${directory} already exists, and a backup never overwrites files. Specify a new or empty directory.`,
    );
  }
  try {
    if (!existsSync(directory))
      return { folder: directory, archives: await writeBackupAtomically(dataDir, directory) };
    // An existing directory may be a mount point, which a rename cannot replace.
    await chmod(directory, 0o700);
    return { folder: directory, archives: await writeBackup(dataDir, directory) };
  } catch (error) {
    throw new Refusal('failed', `The backup to ${directory} failed: ${getErrorMessage(error)}.`);
  }
}
