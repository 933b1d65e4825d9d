import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** The nearest directory, at or above the absolute path `directory`, that has a `.git`. It does not run git. */
export function findGitRoot(directory: string): string | undefined {
  if (existsSync(join(directory, '.git'))) return directory;
  const parent = dirname(directory);
  return parent === directory ? undefined : findGitRoot(parent);
}
