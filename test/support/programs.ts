import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { beforeEach } from 'vitest';

/**
 * The path of a program that the tests of the enclosing file or `describe` need. Where it is absent
 * they are skipped, or fail under CI, and the path is '' so that a `beforeAll` can return early.
 */
export function requireProgram(
  program: 'chromium' | 'bwrap' | 'nats-server' | 'openssl' | 'redis-server',
): string {
  // Debian puts nats-server in /usr/sbin, which is not on an ordinary user's PATH.
  const directories = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin'];
  const path = directories.map((directory) => join(directory, program)).find((file) => existsSync(file));
  if (path) return path;

  const reason = `${program} is not installed`;
  beforeEach(({ skip }) => {
    if (process.env.CI) throw new Error(`${reason}, and CI must run the tests that need it`);
    skip(reason);
  });
  return '';
}
