import { hash } from 'node:crypto';
import { readSync, type Stats } from 'node:fs';

/** A larger file is identified by its metadata, so that reading one page does not read all of it. */
const MAX_HASHED_BYTES = 1 << 20;

/** Identifies the content of the open file `fd`. */
export function getFileVersion(fd: number, { ino, size, mtimeMs }: Stats): string {
  if (size > MAX_HASHED_BYTES) return `${ino}:${size}:${mtimeMs}`;
  const content = Buffer.allocUnsafe(size);
  return hash('sha256', content.subarray(0, readSync(fd, content, 0, size, 0)), 'base64url');
}
