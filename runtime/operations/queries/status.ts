import { statSync } from 'node:fs';
import { z } from 'zod';
import { ParkReason } from '../../../machines/types.ts';
import { listModelRefs } from '../../config/schema.ts';
import { listEnvKeys } from '../../config/secrets.ts';
import { formatPath } from '../../config/key-locator.ts';
import type { Settings } from '../../config/settings.ts';
import { PACKAGE_INFO } from '../../lib/package-info.ts';
import { Dependency, type OperationContext, StatusProblem, type StatusReport } from '../context.ts';
import { getDatabasePath } from '../../store/database.ts';
import { getFreeBytes } from '../../store/disk.ts';
import { listModelHealth, toDependency } from './health.ts';

export const LOW_DISK_BYTES = 500 * 2 ** 20;

export const DaemonStatus = z.object({
  /** `degraded` while there is a problem. */
  status: z.enum(['ok', 'degraded']),
  problems: z.array(StatusProblem),
  version: z.string(),
  node_version: z.string(),
  pid: z.number(),
  started_at_unix_ms: z.number(),
  data_dir: z.string(),
  config_file: z.string(),
  app_file: z.string().nullable(),
  workspace: z.string(),
  default_agent: z.string(),
  /** True between a global pause and the next global resume. */
  paused: z.boolean(),
  work: z.object({
    live: z.number(),
    queued: z.number(),
    running: z.number(),
    parked: z.number(),
    cancelling: z.number(),
    parked_on: z.partialRecord(ParkReason, z.number()),
  }),
  usd_today: z.number(),
  daily_budget_usd: z.number(),
  memory_bytes: z.number(),
  database_bytes: z.number(),
  disk_free_bytes: z.number(),
  dependencies: z.array(Dependency),
});
export type DaemonStatus = z.infer<typeof DaemonStatus>;

function countWork({ tree }: OperationContext): DaemonStatus['work'] {
  const counts = { live: 0, queued: 0, running: 0, parked: 0, cancelling: 0 };
  const parked_on: DaemonStatus['work']['parked_on'] = {};
  for (const { record, phase, parkedOn } of tree.listLive()) {
    if (record.kind === 'batch') continue;
    counts.live++;
    if (phase in counts) counts[phase as keyof typeof counts]++;
    if (parkedOn) parked_on[parkedOn] = (parked_on[parkedOn] ?? 0) + 1;
  }
  return { ...counts, parked_on };
}

/** Ordered by kind. */
function listDependencies(runtime: OperationContext, reports: StatusReport[]): Dependency[] {
  const kinds = Dependency.shape.kind.options;
  return [
    ...listModelHealth(runtime).map(({ model, health }) => toDependency('model', model, health)),
    ...reports.flatMap(({ dependencies = [] }) => dependencies),
  ].sort((a, b) => kinds.indexOf(a.kind) - kinds.indexOf(b.kind));
}

/** Reports each secret that the config requires and that is missing from `process.env`. */
export function findUnsetSecrets({ config, agents, catalog }: Settings): StatusProblem[] {
  // A provider's key is needed only where its model is called, which for a remote agent is its node.
  const references = listEnvKeys(config).filter(({ path }) => path[0] !== 'providers');
  const consumerByVariable = new Map(references.map(({ name, path }) => [name, formatPath(path)]));
  for (const agent of agents.values()) {
    for (const ref of agent.mode === 'remote' ? [] : listModelRefs(agent)) {
      const { source } = catalog.resolve(ref);
      if (source.kind !== 'playbook' && source.apiKeyEnv) consumerByVariable.set(source.apiKeyEnv, ref);
    }
  }
  return [...consumerByVariable]
    .filter(([name]) => !process.env[name])
    .map(([name, consumer]) => ({
      problem: `${name} is not set, and ${consumer} needs it.`,
      fix: `Set ${name} in the daemon's environment, then start it again.`,
    }));
}

const FIX_BY_DEPENDENCY_KIND: Record<Dependency['kind'], string> = {
  model: "Check the provider's address and key, then probe the model in the console.",
  channel: "Check the channel's address and credentials, then probe it in the console.",
  mcp: "Check the server's command or URL, then reconnect it in the console.",
  nats: 'Check that the NATS server is running, and the URL given to --nats.',
};

function* findProblems(
  runtime: OperationContext,
  dependencies: Dependency[],
  freeDiskBytes: number,
): Generator<StatusProblem> {
  const { store, dataDir, settings } = runtime;
  const fix = `Free some space on the disk that holds ${dataDir}.`;
  if (runtime.drain.isDraining)
    yield {
      problem: 'New work is refused: Troupe is shutting down.',
      fix: 'Start it again once it has exited.',
    };
  if (store.writeError !== null) yield { problem: `New work is refused: ${store.writeError}.`, fix };
  else if (freeDiskBytes < LOW_DISK_BYTES) yield { problem: 'The disk is nearly full.', fix };
  yield* findUnsetSecrets(settings);
  for (const { kind, name, state, error } of dependencies)
    if (state === 'down')
      yield { problem: `${name} is down${error ? `: ${error}` : '.'}`, fix: FIX_BY_DEPENDENCY_KIND[kind] };
}

export async function getDaemonStatus(runtime: OperationContext): Promise<DaemonStatus> {
  const reports = await runtime.getStatusReports(runtime.settings);
  const { dataDir, settings } = runtime;
  const dependencies = listDependencies(runtime, reports);
  const freeDiskBytes = getFreeBytes(dataDir);
  const problems = [
    ...findProblems(runtime, dependencies, freeDiskBytes),
    ...reports.flatMap((report) => report.problems ?? []),
  ];
  const getDatabaseFileSize = (suffix: string) =>
    statSync(getDatabasePath(dataDir) + suffix, { throwIfNoEntry: false })?.size ?? 0;
  return {
    status: problems.length === 0 ? 'ok' : 'degraded',
    problems,
    version: PACKAGE_INFO.version,
    node_version: process.versions.node,
    pid: process.pid,
    started_at_unix_ms: Math.round(performance.timeOrigin),
    data_dir: dataDir,
    config_file: runtime.configFile,
    app_file: runtime.settings.app.file ?? null,
    workspace: settings.workspace,
    default_agent: settings.defaultAgent,
    paused: runtime.pause.isPaused,
    work: countWork(runtime),
    usd_today: runtime.hourlyTotals.usdToday,
    daily_budget_usd: settings.config.limits.daily_budget_usd,
    memory_bytes: process.memoryUsage.rss(),
    database_bytes: getDatabaseFileSize('') + getDatabaseFileSize('-wal'),
    disk_free_bytes: freeDiskBytes,
    dependencies,
  };
}
