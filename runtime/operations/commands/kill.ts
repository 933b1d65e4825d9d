import { z } from 'zod';
import { Refusal } from '../../lib/refusal.ts';
import type { WorkContext } from '../../work/types.ts';
import type { Work } from '../../tree/work.ts';
import { getRowKind, RowKind } from '../queries/rows.ts';
import { waitWithTimeout } from '../../lib/async.ts';
import type { Caller } from '../../tree/caller.ts';
import { resolveWork, listRoots } from './address.ts';

/** The total time that a kill waits for all its targets. */
export const KILL_TIMEOUT_MS = 2000;

export const KillReport = z.object({
  requested: z.string(),
  cascade: z.boolean(),
  targets: z.array(
    z.object({
      id: z.string(),
      kind: RowKind,
      name: z.string(),
      /** `killed`: verified. `requested`: still live at the timeout. `unknown`: unconfirmed by a peer. */
      outcome: z.enum(['killed', 'requested', 'not_killable', 'unknown']),
    }),
  ),
});
export type KillReport = z.infer<typeof KillReport>;

/** Lists the live items that a kill would end. A batch is replaced by its members. */
export function listKillTargets(work: Work, cascade: boolean): Work[] {
  const candidates = cascade ? work.getSubtree() : work.record.kind === 'batch' ? [...work.children] : [work];
  return candidates.filter(({ isLive, record }) => isLive && record.kind !== 'batch');
}

/** Cancels every target before waiting, so the timeout applies once regardless of the target count. */
export async function killTrees(
  roots: Work[],
  cascade: boolean,
  reason: string,
): Promise<KillReport['targets']> {
  const targets = roots.flatMap((root) => listKillTargets(root, cascade)).sort((a, b) => a.id - b.id);
  for (const root of roots) root.cancel(reason, { cascade });
  await waitWithTimeout(
    KILL_TIMEOUT_MS,
    Promise.all(roots.map((root) => (cascade ? root.waitForSubtreeEnd() : root.waitForEnd()))),
  );
  return targets.map(({ id, record, isLive, isCancelUnconfirmed }) => ({
    id: `w${id}`,
    kind: getRowKind(record),
    name: record.name,
    outcome: isLive ? 'requested' : isCancelUnconfirmed ? 'unknown' : 'killed',
  }));
}

export const formatKillReason = ({ owner }: Caller): string => `Killed by ${owner ?? 'an operator'}.`;

export async function killWork(
  runtime: WorkContext,
  caller: Caller,
  address: string,
  { cascade = true, reason = formatKillReason(caller) } = {},
): Promise<KillReport> {
  const work = resolveWork(runtime, caller, address);
  if (!cascade && !work.isLive) {
    throw new Refusal(
      'unknown',
      `${address} has already ended. To end what it left running, kill it with cascade.`,
    );
  }
  return { requested: address, cascade, targets: await killTrees([work], cascade, reason) };
}

export async function killAll(runtime: WorkContext, caller: Caller): Promise<KillReport> {
  return {
    requested: 'all',
    cascade: true,
    targets: await killTrees(listRoots(runtime, caller), true, formatKillReason(caller)),
  };
}
