import { isRecord } from '../../lib/json.ts';
import { getVersion, type WorkflowDefinition } from './definition.ts';
import type { WorkflowProgress } from './record.ts';
import { describeError } from './serialization.ts';
import { assertSnapshotSize, formatSnapshot, parseSnapshot } from './snapshot.ts';

/** Returns the stored snapshot as `definition` expects it. Throws, naming the cause, if it cannot. */
export function migrateSnapshot(
  definition: WorkflowDefinition,
  { snapshot, version }: WorkflowProgress,
): { snapshot: string | undefined; isMigrated: boolean } {
  const currentVersion = getVersion(definition);
  if (snapshot !== undefined && version > currentVersion)
    throw new Error(`The app has the earlier version ${currentVersion}.`);
  if (snapshot === undefined || version === currentVersion || !definition.migrate)
    return { snapshot, isMigrated: false };
  try {
    const stored = parseSnapshot(snapshot);
    const migrated = definition.migrate(stored, version);
    if (!isRecord(migrated) || !('value' in migrated))
      throw new TypeError('It must synchronously return a snapshot with a "value".');
    return {
      snapshot: assertSnapshotSize('The snapshot', formatSnapshot({ ...stored, ...migrated })),
      isMigrated: true,
    };
  } catch (error) {
    throw new Error(`migrate failed: ${describeError(error)}`, { cause: error });
  }
}
