import { statfsSync } from 'node:fs';
import { open } from 'node:fs/promises';

export function getFreeBytes(directory: string): number {
  const { bavail, bsize } = statfsSync(directory);
  return bavail * bsize;
}

/** A new file survives a power failure only if its directory is synced too. */
export async function syncToDisk(...paths: string[]): Promise<void> {
  for (const path of paths) {
    await using handle = await open(path);
    await handle.sync();
  }
}
