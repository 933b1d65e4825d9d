import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { getTokenPath } from '../../http/discovery.ts';
import { getErrorMessage, Refusal } from '../../runtime/lib/refusal.ts';
import { assertNotPartialBackup, getDatabasePath, readFormat } from '../../runtime/store/database.ts';
import { migrations } from '../../runtime/tree/migrations/index.ts';
import { getFreeBytes } from '../../runtime/store/disk.ts';
import { LOW_DISK_BYTES } from '../../runtime/operations/queries/status.ts';
import { type DoctorFinding, createFindingBuilders } from './finding.ts';

const MIB = 2 ** 20;
/** Below this, the store cannot allocate its reserve, and refuses work. */
const FULL_DISK_BYTES = 8 * MIB;

const findExistingAncestor = (path: string): string =>
  existsSync(path) ? path : findExistingAncestor(dirname(path));
const formatSize = (bytes: number) =>
  bytes < 1024 * MIB ? `${(bytes / MIB).toFixed(1)} MiB` : `${(bytes / 1024 / MIB).toFixed(1)} GiB`;

/** Checks that `directory` is writable, or can be created. */
export function checkDirectory(check: string, directory: string): DoctorFinding {
  const { ok, fail } = createFindingBuilders(check);
  const ancestor = findExistingAncestor(directory);
  if (!statSync(ancestor).isDirectory())
    return fail(`${ancestor} is not a directory.`, 'Move it away, or choose another path.');
  try {
    accessSync(ancestor, constants.R_OK | constants.W_OK | constants.X_OK);
  } catch {
    return fail(
      `${ancestor} is not writable by this user.`,
      "Run as the daemon's user, or change its owner.",
    );
  }
  return ok(ancestor === directory ? directory : `${directory} will be made at the first start`);
}

export function checkPermissions(dataDir: string): DoctorFinding {
  const { ok, warn, fail } = createFindingBuilders('permissions');
  const isAccessibleToOthers = (path: string) => existsSync(path) && (statSync(path).mode & 0o077) !== 0;
  const exposed = [getTokenPath(dataDir), getDatabasePath(dataDir)].filter(isAccessibleToOthers);
  if (exposed.length > 0)
    return fail(`Other users have access to ${exposed.join(' and ')}.`, `chmod 600 ${exposed.join(' ')}`);
  if (isAccessibleToOthers(dataDir))
    return warn(`Other users can look into ${dataDir}.`, `chmod 700 ${dataDir}`);
  return ok('only its owner can read the data directory');
}

export function checkDisk(dataDir: string): DoctorFinding {
  const { ok, warn, fail } = createFindingBuilders('disk');
  const availableBytes = getFreeBytes(findExistingAncestor(dataDir));
  if (availableBytes >= LOW_DISK_BYTES) return ok(`${formatSize(availableBytes)} free`);
  return (availableBytes < FULL_DISK_BYTES ? fail : warn)(
    `Only ${formatSize(availableBytes)} is free.`,
    'Free some space, or set retention.max_archive_megabytes.',
  );
}

/** The same check as at daemon start-up. It is read-only, so it is safe while a daemon runs. */
export function checkDatabase(dataDir: string): DoctorFinding {
  const { ok, fail } = createFindingBuilders('database');
  const file = getDatabasePath(dataDir);
  try {
    assertNotPartialBackup(dataDir);
    if (!existsSync(file)) return ok('none yet');
    return ok(`${file}, format ${readFormat(file, migrations.length)}`);
  } catch (error) {
    // A refusal's last sentence is its fix.
    const [, cause, fix] = (error instanceof Refusal && /^(.*\.) ([A-Z].*)$/s.exec(error.message)) || [];
    return fail(
      cause ?? getErrorMessage(error),
      fix ?? 'Check who owns the file, and run "npm rebuild better-sqlite3".',
    );
  }
}
