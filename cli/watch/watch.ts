import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { tryStat } from '../../runtime/lib/paths.ts';
import { Refusal } from '../../runtime/lib/refusal.ts';
import { type BatchSnapshot, type AgentLog, readBatchSnapshot } from './snapshot.ts';
import { type ConversationEntry, toEntry } from './entries.ts';
import { FileTail } from './tail.ts';

export const MAX_RECENT_ENTRIES = 50;
const MAX_TRACKED_BATCHES = 64;
const BACKLOG_BYTES = 256 << 10;
/** File notifications miss changes on network and container mounts. Polling does not. */
const POLL_MS = 500;

type WatchUpdate =
  | ({ kind: 'snapshot'; conversation: ConversationEntry[] } & BatchSnapshot)
  | ({ kind: 'board' } & BatchSnapshot)
  | ({ kind: 'entry' } & ConversationEntry);

async function resolveArtifactsRoot(dir: string): Promise<string> {
  const isDirectory = async (...path: string[]) => (await tryStat(resolve(dir, ...path)))?.isDirectory();
  if (await isDirectory('.pi')) return resolve(dir, '.pi');
  // Any project may have an `artifacts` directory, so check for its `runtime` subdirectory.
  if (await isDirectory('artifacts', 'runtime')) return resolve(dir, 'artifacts');
  if (await isDirectory()) return resolve(dir);
  throw new Refusal(
    'invalid',
    `${dir} is not a directory. Pass a data directory, a .pi directory, or the parent of a .pi directory.`,
  );
}

/** Yields a snapshot with the most recent entries, then each change. Read-only. */
export async function* watchArtifacts(dir: string): AsyncGenerator<WatchUpdate> {
  /** In LRU order. Concurrent batches alternate as the latest, and each resumes at its own offsets. */
  const tailsByBatch = new Map<string | null, Map<string, FileTail>>();
  async function* readNewEntries(
    { batchId }: BatchSnapshot,
    logs: AgentLog[],
  ): AsyncGenerator<ConversationEntry> {
    const known = tailsByBatch.get(batchId);
    const tails = new Map(
      logs.map(({ file }) => [file, known?.get(file) ?? new FileTail(file, BACKLOG_BYTES)]),
    );
    tailsByBatch.delete(batchId);
    tailsByBatch.set(batchId, tails);
    for (const old of [...tailsByBatch.keys()].slice(0, -MAX_TRACKED_BATCHES)) tailsByBatch.delete(old);
    for (const { agentId, file } of logs) {
      for await (const line of tails.get(file)?.read() ?? []) {
        const entry = toEntry(agentId, line);
        if (entry) yield entry;
      }
    }
  }

  const first = await readBatchSnapshot(await resolveArtifactsRoot(dir));
  yield {
    kind: 'snapshot',
    ...first.board,
    conversation: await collectRecentEntries(readNewEntries(first.board, first.logs)),
  };
  for (let previous = JSON.stringify(first.board); ;) {
    await sleep(POLL_MS);
    const { board, logs } = await readBatchSnapshot(await resolveArtifactsRoot(dir));
    const current = JSON.stringify(board);
    if (current !== previous) yield { kind: 'board', ...board };
    previous = current;
    for await (const entry of readNewEntries(board, logs)) yield { kind: 'entry', ...entry };
  }
}

async function collectRecentEntries(entries: AsyncIterable<ConversationEntry>): Promise<ConversationEntry[]> {
  const recent: { entry: ConversationEntry; timestamp: number }[] = [];
  let timestamp = 0;
  for await (const entry of entries) {
    // An entry without `ts` sorts after the previous line.
    timestamp = entry.ts ?? timestamp;
    recent.splice(recent.findLastIndex((other) => other.timestamp <= timestamp) + 1, 0, { entry, timestamp });
    if (recent.length > MAX_RECENT_ENTRIES) recent.shift();
  }
  return recent.map(({ entry }) => entry);
}
