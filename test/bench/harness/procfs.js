import { existsSync, readdirSync, readlinkSync, realpathSync } from 'node:fs';
import { MissingDependencyError } from './context.js';

/** The pids of live processes whose cwd is `directory`. Unlike a search by ancestry, this finds orphans too. */
export function listProcessesIn(directory) {
  if (!existsSync('/proc/self/cwd')) throw new MissingDependencyError("it needs Linux's /proc.");
  const path = realpathSync(directory);
  return readdirSync('/proc').filter((name) => {
    try {
      return /^\d+$/.test(name) && readlinkSync(`/proc/${name}/cwd`) === path;
    } catch {
      // It has ended, is a zombie, or is another user's.
      return false;
    }
  });
}
