import { Refusal } from '../../lib/refusal.ts';
import { toHeadline } from '../../lib/text.ts';
import type { RunMetadata } from '../../tree/run-metadata.ts';
import type { WorkTypes } from '../../tree/work.ts';
import { resolveRootBudget, type SpawnOptions } from '../agent/spawn.ts';
import { resolveDepth } from '../depth.ts';
import type { WorkContext } from '../types.ts';
import { getDefinition, getVersion } from './definition.ts';
import type { WorkflowProgress, WorkflowSpec } from './record.ts';
import { parseWithSchema } from './schemas.ts';
import { describeError, serialize } from './serialization.ts';
import { assertSnapshotSize } from './snapshot.ts';

interface WorkflowRequest extends RunMetadata {
  workflow: string;
  input?: unknown;
  key?: string | undefined;
  budget_usd?: number | undefined;
  timeout_seconds?: number | undefined;
}

function serializeInput(input: unknown): string {
  try {
    return assertSnapshotSize('The input', serialize(input));
  } catch (error) {
    throw new Refusal(error instanceof RangeError ? 'too_large' : 'invalid', describeError(error));
  }
}

/** Adds a `queued` workflow run to the tree, or throws a `Refusal`. The caller must call `start`. */
export function spawnWorkflow(
  runtime: WorkContext,
  { workflow, input, key, user, metadata, budget_usd: usd, timeout_seconds: timeoutSeconds }: WorkflowRequest,
  { parent, caller, job }: Pick<SpawnOptions, 'parent' | 'caller' | 'job'>,
): WorkTypes['workflow'] {
  const definition = getDefinition(runtime.workflows, workflow);
  const { limits } = (parent ?? runtime).settings.config;
  const depth = resolveDepth(parent ?? null, limits);
  runtime.tree.assertCapacity(parent ?? null, limits);
  const parsedInput = parseWithSchema(definition.input, input, `input for workflow "${workflow}"`);
  const ownBudget = usd === undefined ? undefined : { usd, explicit: true };
  const agent = parent?.getLineage().find((work) => work.is('agent'));
  const record = runtime.tree.createRecord<WorkflowSpec, WorkflowProgress>(parent ?? null, {
    kind: 'workflow',
    job: job?.kind ?? null,
    name: job?.label ?? `workflow: ${workflow}${key === undefined ? '' : ` (${toHeadline(key)})`}`,
    spec: { workflow, input: serializeInput(parsedInput), key, depth, timeoutSeconds },
    progress: { version: getVersion(definition), paused: agent?.loop.pauseRequested || undefined },
    budget: parent ? ownBudget : resolveRootBudget(runtime, caller, usd),
    user,
    metadata,
    caller: parent || caller?.role === 'operator' ? undefined : caller,
  });
  return (runtime.workKinds.create(record, parent ?? null) as WorkTypes['workflow']).spawn();
}
