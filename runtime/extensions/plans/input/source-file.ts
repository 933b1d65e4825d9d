import { readFile, stat } from 'node:fs/promises';
import { getErrorMessage } from '../../../lib/refusal.ts';
import type { PlanProblem } from './plan.ts';

const MAX_BYTES = 16 << 20;

/** Returns the text of `file`. On failure, appends to `problems` and returns null. */
export async function readSource(file: string, problems: PlanProblem[]): Promise<string | null> {
  try {
    const stats = await stat(file);
    if (!stats.isFile()) throw new Error('it is not a regular file');
    if (stats.size > MAX_BYTES) throw new Error(`it is larger than ${MAX_BYTES >> 20} MB`);
    return new TextDecoder('utf-8', { fatal: true }).decode(await readFile(file));
  } catch (error) {
    problems.push(toReadProblem(file, error));
    return null;
  }
}

export function toReadProblem(origin: string, error: unknown): PlanProblem {
  const missing = (error as NodeJS.ErrnoException).code === 'ENOENT';
  const message = missing
    ? 'There is no such file or directory.'
    : `The path cannot be read: ${getErrorMessage(error)}.`;
  return { origin, message };
}
