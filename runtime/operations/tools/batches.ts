import { describeChanges, getOutput, hasOutput, isAgent } from '../../work/agent/record.ts';
import { type RunRequest, spawnAgent } from '../../work/agent/spawn.ts';
import { Refusal } from '../../lib/refusal.ts';
import { truncateWithNote, truncate } from '../../lib/text.ts';
import { assertBatchSize, type BatchRecord, BatchWork } from '../../work/batch.ts';
import type { WorkRecord } from '../../tree/record.ts';
import type { ToolCallWork } from '../../work/tool-call.ts';
import { resolveTarget } from './target-access.ts';
import { OutputBudget } from './output-budget.ts';

const TASK_PREVIEW_LENGTH = 500;

export function spawnBatch(call: ToolCallWork, tasks: RunRequest[], lanes: number | undefined): object {
  const { host, runtime, settings } = call;
  assertBatchSize(tasks.length, settings.config.limits);

  const batch = BatchWork.create(host, { lanes });
  const placement = { parent: batch, attribution: batch.record.attribution };
  const members: { run_id: string | null; task: string }[] = [];
  const refused: { task: string; error: string }[] = [];
  // After one member hits a limit, the remaining members would too.
  let limitError: Refusal | undefined;
  for (const request of tasks) {
    const task = truncate(request.task, TASK_PREVIEW_LENGTH);
    try {
      if (limitError) throw limitError;
      members.push({ run_id: spawnAgent(runtime, request, placement).record.ref, task });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.kind === 'limit') limitError = error;
      refused.push({ task, error: error.message });
    }
  }
  batch.start();
  if (isAgent(host.record)) (host.record.progress.unjoinedBatches ??= []).push(batch.id);
  host.markDirty();

  // Rejections have priority, but only the first 20, so that some run ids fit the result.
  const budget = new OutputBudget(host);
  const rejected = budget.take(refused.slice(0, 20));
  const spawned = budget.take(members);
  rejected.push(...budget.take(refused.slice(20)));
  const omitted = tasks.length - spawned.length - rejected.length;
  return {
    batch_id: batch.record.ref,
    requested: tasks.length,
    started: members.length,
    spawned,
    rejected,
    ...(omitted > 0 && { omitted }),
  };
}

type MemberCategory = 'completed' | 'failed' | 'killed' | 'no_result';

function summarizeMember(member: WorkRecord, textLimit: number): [MemberCategory, object] {
  const { state, exitClass, text = '' } = member.outcome ?? {};
  const entry = {
    run_id: member.ref,
    task: truncate(isAgent(member) ? member.spec.task : member.name, TASK_PREVIEW_LENGTH),
    changes: describeChanges(member),
  };
  if (state === 'cancelled') return ['killed', entry];
  if (state === 'failed')
    return ['failed', { ...entry, error: truncateWithNote(text, textLimit), exit_class: exitClass }];
  if (hasOutput(member)) return ['completed', { ...entry, output: getOutput(member) }];
  return text.trim() === ''
    ? ['no_result', entry]
    : ['completed', { ...entry, output: truncateWithNote(text, textLimit) }];
}

/** Waits for every member to end, and returns a page of their results. */
export async function joinBatch(call: ToolCallWork, batchId: string, offset: number): Promise<object> {
  const { runtime, signal, host } = call;
  const batch = await resolveTarget(call, batchId);
  if (batch.kind !== 'batch')
    throw new Refusal('invalid', `${batchId} is not a batch. join takes the batch_id from spawn_batch.`);
  const live = runtime.tree.get(batch.id);
  if (live?.isLive) await call.parkWhile('join', live.waitForEnd(signal));
  await runtime.store.committed(signal);

  if (isAgent(host.record)) {
    const { progress } = host.record;
    progress.unjoinedBatches = progress.unjoinedBatches?.filter((id) => id !== batch.id);
  }

  const { total, ended } = (batch as BatchRecord).progress;
  // Members share the result limit, with at least 2,000 characters each. The rest go on later pages.
  const textLimit = Math.floor(
    Math.min(host.resultLimit / 8, Math.max(2000, host.resultLimit / (total - offset))),
  );
  const page: Record<MemberCategory, object[]> = { completed: [], failed: [], killed: [], no_result: [] };
  const budget = new OutputBudget(host);
  let nextOffset = offset;
  for (const member of runtime.records.selectWhere(
    'parent = ? ORDER BY id LIMIT -1 OFFSET ?',
    batch.id,
    offset,
  )) {
    const [category, entry] = summarizeMember(member, textLimit);
    // Structured output is never truncated, so one value may be larger than a page.
    if (!budget.tryAdd(entry) && nextOffset > offset) break;
    page[category].push(entry);
    nextOffset++;
  }
  return {
    batch_id: batch.ref,
    total,
    ...page,
    ...(nextOffset < total && { next_offset: nextOffset, counts: ended }),
  };
}
