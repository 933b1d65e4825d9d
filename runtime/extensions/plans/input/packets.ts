import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { createIdLookup, type PlanProblem, type Task } from './plan.ts';
import { parsePrompt } from './prompt.ts';
import { readSource, toReadProblem } from './source-file.ts';

/** Deep enough for `area/archive/packet`. */
const MAX_DEPTH = 3;
const READ_CONCURRENCY = 16;
const compareNatural = new Intl.Collator('en', { numeric: true }).compare;

interface PendingDirectory {
  directory: string;
  depth: number;
  archived: boolean;
}

/** Reads `directory` as a packet if it has a PROMPT.md, and otherwise lists its subdirectories. */
async function scanDirectory({ directory, depth, archived }: PendingDirectory) {
  const result = {
    tasks: [] as Task[],
    problems: [] as PlanProblem[],
    subdirectories: [] as PendingDirectory[],
  };
  const entries = await readdir(directory, { withFileTypes: true }).catch((error: unknown) => {
    result.problems.push(toReadProblem(directory, error));
    return [];
  });
  const findEntry = createIdLookup(entries, ({ name }) => name);
  const [prompt, status] = [findEntry('PROMPT.md'), findEntry('STATUS.md')];
  if (prompt) {
    const file = join(directory, prompt.name);
    const [source, statusText] = await Promise.all([
      readSource(file, result.problems),
      status ? readSource(join(directory, status.name), result.problems) : null,
    ]);
    if (source === null) return result;
    const { task, problems } = parsePrompt(source, file, {
      folder: directory,
      status: statusText,
      home: null,
    });
    result.tasks.push({ ...task, done: archived || findEntry('.DONE') !== undefined });
    result.problems.push(...problems);
  } else if (depth < MAX_DEPTH) {
    for (const entry of entries.sort((a, b) => compareNatural(a.name, b.name))) {
      if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
      const path = join(directory, entry.name);
      if (!(entry.isSymbolicLink() ? await stat(path).catch(() => null) : entry)?.isDirectory()) continue;
      result.subdirectories.push({
        directory: path,
        depth: depth + 1,
        archived: archived || /^archive$/i.test(entry.name),
      });
    }
  }
  return result;
}

/** Reads the packets under `directory`, which may itself be a packet. */
export async function readPackets(directory: string): Promise<{ tasks: Task[]; problems: PlanProblem[] }> {
  const queue: PendingDirectory[] = [{ directory, depth: 0, archived: false }];
  const visited = [];
  while (visited.length < queue.length) {
    const next: PendingDirectory[] = queue.slice(visited.length, visited.length + READ_CONCURRENCY);
    for (const result of await Promise.all(next.map(scanDirectory))) {
      visited.push(result);
      for (const subdirectory of result.subdirectories) queue.push(subdirectory);
    }
  }
  const tasks = visited.flatMap((result) => result.tasks);
  const problems = visited.flatMap((result) => result.problems);
  if (tasks.length + problems.length === 0) {
    problems.push({
      origin: directory,
      message: 'There are no task packets here. A packet is a directory with a PROMPT.md.',
    });
  }
  return { tasks, problems };
}
