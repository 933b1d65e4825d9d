import { homedir } from 'node:os';
import { join } from 'node:path';

/* Local commands discover a daemon through three files in its data directory. */

export const DEFAULT_PORT = 16830;

export const getDefaultDataDir = (): string =>
  process.env.TROUPE_DATA_DIR ||
  join(process.env.XDG_DATA_HOME || join(homedir(), '.local', 'share'), 'troupe');

/** The operator token. Only its owner can read it. */
export const getTokenPath = (dataDir: string): string => join(dataDir, 'token');

/** The URL of the daemon that is using the directory. */
export const getUrlPath = (dataDir: string): string => join(dataDir, 'url');

/** That daemon's pid. A crash leaves both files behind, so the URL is valid only while it is alive. */
export const getPidPath = (dataDir: string): string => join(dataDir, 'pid');
