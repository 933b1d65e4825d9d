import { hash } from 'node:crypto';
import { readFileSync, type Stats, statSync } from 'node:fs';
import { z } from 'zod';
import { getErrorMessage } from '../../lib/refusal.ts';
import { normalizeText } from '../../lib/text.ts';
import { assertRegularFile, writeAtomically } from '../../os/files/atomic-write.ts';
import { resolveWorkspacePath } from '../../os/files/workspace.ts';
import { ConfigError } from '../../config/config-error.ts';

/** A snapshot of the config file. */
export interface ConfigFile {
  /** The path with symbolic links resolved. */
  realPath: string;
  /** Undefined if the file does not exist. */
  stats: Stats | undefined;
  /** A hash of the file's content. */
  version: string;
  /** With no byte order mark, and `\n` between lines. */
  text: string;
  byteOrderMark: string;
  newline: string;
}

/** A string that can be encoded as UTF-8. */
export const WellFormedText = z
  .string()
  .refine((text) => text.isWellFormed(), 'must not hold half of a surrogate pair');

const decoder = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

const hashSource = (source: string) => hash('sha256', source).slice(0, 16);

const createFileError = (path: string, verb: string, error: unknown) =>
  new ConfigError(path, [{ line: null, message: `The file cannot be ${verb}: ${getErrorMessage(error)}.` }]);

export function readConfigFile(path: string): ConfigFile {
  try {
    const realPath = resolveWorkspacePath(path, '/', []);
    // Taken before the read, so that a change in between makes the next write fail.
    const stats = statSync(realPath, { throwIfNoEntry: false });
    if (stats) assertRegularFile(stats);
    const source = stats ? decoder.decode(readFileSync(realPath)) : '';
    const byteOrderMark = source.startsWith('\uFEFF') ? '\uFEFF' : '';
    const newline = /\r?\n/.exec(source)?.[0] ?? '\n';
    return {
      realPath,
      stats,
      version: hashSource(source),
      text: normalizeText(source),
      byteOrderMark,
      newline,
    };
  } catch (error) {
    throw createFileError(path, 'read', error);
  }
}

/** Writes `text` with the file's BOM and newlines. Returns the new version, or null if `file` is stale. */
export async function replaceConfigFile(file: ConfigFile, text: string): Promise<string | null> {
  const source = file.byteOrderMark + text.replaceAll('\n', file.newline);
  try {
    const written = await writeAtomically(file.realPath, source, new AbortController().signal, file.stats);
    return written ? hashSource(source) : null;
  } catch (error) {
    throw createFileError(file.realPath, 'written', error);
  }
}
