import { dirname, join } from 'node:path';
import { containsPath, resolveSymlinks } from './workspace.ts';

/** Like Node's module cache, it belongs to the process: a daemon and a node each have their own. */
const appCodePaths = new Set<string>();

/** Records an app's own modules, and each `package.json` and `node_modules` that Node consults for their imports. */
export function registerAppCode(sources: readonly string[]): void {
  for (const source of sources) {
    appCodePaths.add(source);
    for (let directory = dirname(source); directory !== dirname(directory); directory = dirname(directory))
      appCodePaths.add(join(directory, 'package.json')).add(join(directory, 'node_modules'));
  }
}

/** The paths that this process executes as its app, outside any sandbox. Some may not exist. */
export const listAppCode = (): string[] => [...appCodePaths];

/** Whether `realPath` is in the app of this process, or in `otherPaths`, which are those of another's. */
export const isAppCode = (realPath: string, otherPaths: readonly string[] = []): boolean =>
  [...new Set([...appCodePaths, ...otherPaths])].some((path) =>
    containsPath(resolveSymlinks(path), realPath),
  );
