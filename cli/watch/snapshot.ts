import { join } from 'node:path';
import { z } from 'zod';
import { tryStat } from '../../runtime/lib/paths.ts';
import { LenientNumber, listFileNames, readSnapshot, LenientText, LenientTime } from './files.ts';
import { type MailEntry, readMail } from './mail.ts';

const RegistryAgent = z.object({
  role: LenientText,
  laneNumber: LenientNumber,
  taskId: LenientText,
  repoId: LenientText,
  pid: LenientNumber,
  status: LenientText,
  startedAt: LenientTime,
});
const Registry = z.object({ agents: z.record(z.string(), RegistryAgent) });
const SnapshotHeader = z.object({ batchId: LenientText, updatedAt: LenientTime });

const Telemetry = z
  .object({
    agentId: LenientText,
    status: LenientText,
    elapsedMs: LenientNumber,
    toolCalls: LenientNumber,
    contextPct: LenientNumber,
    costUsd: LenientNumber,
    lastTool: LenientText,
  })
  .nullable()
  .catch(null);
const LaneSnapshot = z.object({
  laneNumber: LenientNumber,
  repoId: LenientText,
  taskId: LenientText,
  segmentId: LenientText,
  status: LenientText,
  worker: Telemetry,
  reviewer: Telemetry,
  progress: z
    .object({ currentStep: LenientText, checked: LenientNumber, total: LenientNumber })
    .nullable()
    .catch(null),
});

export interface BatchSnapshot {
  batchId: string | null;
  source: 'runtime' | 'legacy';
  agents: ({ agentId: string } & z.infer<typeof RegistryAgent>)[];
  lanes: z.infer<typeof LaneSnapshot>[];
  mail: MailEntry[];
}

export interface AgentLog {
  agentId: string;
  file: string;
}

type BatchContents = Pick<BatchSnapshot, 'agents' | 'lanes'> & { logs: AgentLog[] };

/** Finds the most recently updated batch. `batch-state.json` may name one that has no directory. */
async function findLatestBatch(root: string): Promise<string | null> {
  const candidates = [{ batchId: null as string | null, file: join(root, 'batch-state.json') }];
  for (const batchId of await listFileNames(join(root, 'runtime'))) {
    candidates.push({ batchId, file: join(root, 'runtime', batchId, 'registry.json') });
  }
  let latest = { batchId: (await listFileNames(join(root, 'mailbox'))).at(-1) ?? null, at: -1 };
  for (const candidate of candidates) {
    const header = await readSnapshot(candidate.file, SnapshotHeader);
    const batchId = candidate.batchId ?? header?.batchId;
    if (!batchId || (candidate.batchId && !(await tryStat(join(root, 'runtime', batchId)))?.isDirectory()))
      continue;
    const timestamp = header?.updatedAt ?? (await tryStat(candidate.file))?.mtimeMs ?? 0;
    if (timestamp >= latest.at) latest = { batchId, at: timestamp };
  }
  return latest.batchId;
}

async function readRuntime(directory: string): Promise<BatchContents> {
  const registry = await readSnapshot(join(directory, 'registry.json'), Registry);
  const names = await listFileNames(join(directory, 'lanes'), /^lane-.*\.json$/);
  const lanes = await Promise.all(
    names.map((name) => readSnapshot(join(directory, 'lanes', name), LaneSnapshot)),
  );
  return {
    agents: Object.entries(registry?.agents ?? {}).map(([agentId, agent]) => ({ agentId, ...agent })),
    lanes: lanes.filter((lane) => lane !== undefined),
    logs: (await listFileNames(join(directory, 'agents'))).map((agentId) => ({
      agentId,
      file: join(directory, 'agents', agentId, 'events.jsonl'),
    })),
  };
}

const parseLaneNumber = (name: string) => Number(/(\d+)(?:-worker)?$/.exec(name)?.[1]) || null;

async function readLegacy(root: string): Promise<BatchContents> {
  const contents: BatchContents = { agents: [], lanes: [], logs: [] };
  for (const name of await listFileNames(root, /^lane-state-.*\.json$/)) {
    const state = await readSnapshot(join(root, name), z.record(z.string(), z.unknown()));
    if (!state) continue;
    const agentId = name.slice('lane-state-'.length, -'.json'.length);
    const attribution = { laneNumber: parseLaneNumber(agentId), taskId: state.taskId };
    contents.agents.push({
      agentId,
      ...RegistryAgent.parse({ ...attribution, role: 'worker', status: state.workerStatus }),
    });
    const worker = {
      agentId,
      status: state.workerStatus,
      elapsedMs: state.workerElapsed,
      toolCalls: state.workerToolCount,
      contextPct: state.workerContextPct,
      costUsd: state.workerCostUsd,
      lastTool: state.workerLastTool,
    };
    contents.lanes.push(LaneSnapshot.parse({ ...attribution, status: state.phase, worker }));
  }
  for (const name of await listFileNames(root, /^worker-conversation-.*\.jsonl$/)) {
    contents.logs.push({
      agentId: name.slice('worker-conversation-'.length, -'.jsonl'.length),
      file: join(root, name),
    });
  }
  const lanesWithConversation = new Set(contents.logs.map(({ agentId }) => parseLaneNumber(agentId)));
  for (const name of await listFileNames(join(root, 'telemetry'), /\.jsonl$/)) {
    const agentId = name.slice(0, -'.jsonl'.length);
    // A worker's telemetry repeats its conversation file.
    if (/-lane-\d+-worker$/.test(agentId) && lanesWithConversation.has(parseLaneNumber(agentId))) continue;
    contents.logs.push({ agentId, file: join(root, 'telemetry', name) });
  }
  return contents;
}

/** Reads the latest batch from its `runtime/` directory or, if it has none, from the legacy files. */
export async function readBatchSnapshot(root: string): Promise<{ board: BatchSnapshot; logs: AgentLog[] }> {
  const batchId = await findLatestBatch(root);
  const directory = batchId && join(root, 'runtime', batchId);
  const current = directory && (await tryStat(directory));
  const { logs, ...parts } = current ? await readRuntime(directory) : await readLegacy(root);
  const mail = batchId ? await readMail(join(root, 'mailbox', batchId)) : [];
  return { board: { batchId, source: current ? 'runtime' : 'legacy', ...parts, mail }, logs };
}
