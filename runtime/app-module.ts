import { statSync } from 'node:fs';
import { registerHooks } from 'node:module';
import { sep } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { getErrorMessage } from './lib/refusal.ts';
import { ConfigError } from './config/config-error.ts';
import { registerAppCode } from './os/files/app-code.ts';

const NODE_MODULES = `${sep}node_modules${sep}`;

/** By app file: the files that its import has resolved. Node resolves a module's imports only once. */
const resolvedFiles = new Map<string, Set<string>>();

/** The app's own modules, including any that it imports and that does not exist. Packages are omitted. */
const listAppSources = (file: string): string[] =>
  [...(resolvedFiles.get(file) ?? [])].filter((path) => path === file || !path.includes(NODE_MODULES));

/** The sources of every app that this process has tried to import. */
export const listImportedAppSources = (): string[] => [...resolvedFiles.keys()].flatMap(listAppSources);

/** Adds the location of `error` in `sources`, which Node gives only in the stack trace. */
function describeImportError(error: unknown, sources: string[]): string {
  if (!(error instanceof Error)) return getErrorMessage(error);
  const prefixes = sources.flatMap((source) => [`${source}:`, `${pathToFileURL(source).href}:`]);
  const location = error.stack
    ?.split('\n')
    .filter((line) => !error.message.includes(line))
    .find((line) => prefixes.some((prefix) => line.includes(prefix)));
  const summary = `${error.name}: ${error.message}`;
  return location ? `${summary}\n    at ${location.trim().replace(/^at /, '')}` : summary;
}

/** Returns the default export of the absolute path `file`. Throws a `ConfigError` that names the cause of a failure. */
export async function importAppModule(file: string): Promise<unknown> {
  const createError = (message: string) => new ConfigError(file, [{ line: null, message }]);
  const files = resolvedFiles.getOrInsertComputed(file, () => new Set([file]));
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) throw createError('There is no such app file.');

  const entryUrl = pathToFileURL(file).href;
  const sourceUrls = new Set<string | undefined>();
  const hooks = registerHooks({
    resolve(specifier, context, nextResolve) {
      if (specifier !== entryUrl && !sourceUrls.has(context.parentURL))
        return nextResolve(specifier, context);
      if (specifier.startsWith('.')) files.add(fileURLToPath(new URL(specifier, context.parentURL)));
      const resolved = nextResolve(specifier, context);
      // A package's own imports are not followed, also if it is a symbolic link out of `node_modules`.
      if (resolved.url.startsWith('file:') && /^([./#]|file:)/.test(specifier)) {
        sourceUrls.add(resolved.url);
        files.add(fileURLToPath(resolved.url));
      }
      return resolved;
    },
  });
  try {
    const module = (await import(/* @vite-ignore */ entryUrl)) as { default?: unknown };
    registerAppCode(listAppSources(file));
    return module.default;
  } catch (error) {
    throw createError(`The app cannot be imported. ${describeImportError(error, listAppSources(file))}`);
  } finally {
    hooks.deregister();
  }
}
