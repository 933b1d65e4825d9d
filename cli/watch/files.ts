/* Another process writes these files, so any of them may be missing, incomplete or malformed. */
import { readdir, readFile } from 'node:fs/promises';
import { z } from 'zod';
import { parseJson } from '../../runtime/lib/json.ts';
import { tryStat } from '../../runtime/lib/paths.ts';
import { truncate } from '../../runtime/lib/text.ts';

const MAX_SNAPSHOT_BYTES = 16 << 20;
export const MAX_TEXT_LENGTH = 2000;

export const LenientText = z
  .string()
  .transform((text) => truncate(text, MAX_TEXT_LENGTH))
  .nullable()
  .catch(null);
export const LenientNumber = z.number().nullable().catch(null);
/** Parses epoch milliseconds or a date string to epoch milliseconds. */
export const LenientTime = z
  .union([z.number(), z.string().transform(Date.parse).pipe(z.number())])
  .nullable()
  .catch(null);

export const compareNatural = new Intl.Collator('en', { numeric: true }).compare;

export async function listFileNames(directory: string, pattern = /^[^.]/): Promise<string[]> {
  return (await readdir(directory).catch(() => [])).filter((name) => pattern.test(name)).sort(compareNatural);
}

export async function readSnapshot<T>(file: string, schema: z.ZodType<T>): Promise<T | undefined> {
  const stats = await tryStat(file);
  if (!stats?.isFile() || stats.size > MAX_SNAPSHOT_BYTES) return undefined;
  const text = await readFile(file, 'utf8').catch(() => '');
  return schema.safeParse(parseJson(text.trim())).data;
}
