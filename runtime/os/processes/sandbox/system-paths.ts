import { constants, lstatSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { isAccessible, listEntries } from '../lookup.ts';

export const SYSTEM_PATHS = [
  ...['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32', '/etc', '/sys'],
  ...['/nix/store', '/gnu/store', '/home/linuxbrew/.linuxbrew'],
];

/** The install directories of version managers, relative to the home directory. None holds credentials. */
const VERSION_MANAGER_PATHS = [
  ...['.nvm/versions', '.volta/tools', '.nodenv', '.cache/node/corepack', '.local/share/pnpm'],
  ...['.asdf', '.tool-versions', '.local/share/mise', '.sdkman/candidates', '.rbenv', '.rustup'],
  ...['.pyenv', '.local/share/uv/python', '.local/share/uv/tools', '.local/share/pipx/venvs'],
];

/** What the programs in PREFIX/bin load from PREFIX. The rest of a prefix such as ~/.cargo can hold credentials. */
const PREFIX_ENTRIES = ['lib', 'lib64', 'libexec', 'include', 'pyvenv.cfg'];

/** The paths that programs in `binDirectories` need in order to run. Some may not exist. */
export function listToolchainPaths(binDirectories: readonly string[], home: string): string[] {
  const installations = binDirectories.flatMap((directory) => {
    const prefix = dirname(directory);
    if (!/^s?bin$/.test(basename(directory)) || prefix === home) return [directory];
    if (prefix.startsWith('/opt/')) return [prefix];
    return [directory, ...PREFIX_ENTRIES.map((entry) => join(prefix, entry))];
  });
  return [...installations, ...VERSION_MANAGER_PATHS.map((path) => join(home, path))];
}

const RESCAN_INTERVAL_MS = 60_000;
let lastScan = { time: -Infinity, paths: [] as string[] };

/** Lists the paths in /etc that only the daemon's user can read, such as /etc/shadow for root. */
export function listPrivateSystemPaths(): string[] {
  const time = performance.now();
  if (time - lastScan.time > RESCAN_INTERVAL_MS) lastScan = { time, paths: findPrivatePaths('/etc') };
  return lastScan.paths;
}

function findPrivatePaths(directory: string): string[] {
  return listEntries(directory).flatMap((entry) => {
    const path = join(directory, entry.name);
    const stats =
      !entry.isSymbolicLink() &&
      isAccessible(path, constants.R_OK) &&
      lstatSync(path, { throwIfNoEntry: false });
    if (!stats) return [];
    if (!(stats.mode & (stats.isDirectory() ? constants.S_IXOTH : constants.S_IROTH))) return [path];
    return stats.isDirectory() ? findPrivatePaths(path) : [];
  });
}
