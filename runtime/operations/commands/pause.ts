import { z } from 'zod';
import { Refusal } from '../../lib/refusal.ts';
import type { OperationContext } from '../context.ts';
import type { Work } from '../../tree/work.ts';
import type { Caller } from '../../tree/caller.ts';
import { resolveWork } from './address.ts';

export const PauseReport = z.object({
  requested: z.string(),
  paused: z.boolean(),
  /** The agents and workflows that will pause at their next step boundary, or that were resumed. */
  targets: z.array(z.object({ id: z.string(), name: z.string() })),
});
export type PauseReport = z.infer<typeof PauseReport>;

export function setPaused(items: Work[], paused: boolean): PauseReport['targets'] {
  const type = paused ? 'PAUSE' : 'RESUME';
  const live = items.filter((work) => work.isLive && !work.isStopRequested);
  const agents = live.filter((work) => work.is('agent'));
  for (const agent of agents) {
    if (agent.loop.pauseRequested !== paused) agent.log(paused ? 'agent_paused' : 'agent_resumed', {});
    agent.send({ type });
  }
  for (const work of live) if (work.is('batch')) work.send({ type });
  const workflows = live.filter((work) => work.is('workflow'));
  for (const workflow of workflows) workflow.setPaused(paused);
  return [...workflows, ...agents].map(({ id, record }) => ({ id: `w${id}`, name: record.name }));
}

/** A batch's address selects its members. With `cascade`, all descendant agents are included. */
export function setPausedByAddress(
  runtime: OperationContext,
  caller: Caller,
  address: string,
  paused: boolean,
  cascade: boolean,
): PauseReport {
  const work = resolveWork(runtime, caller, address);
  const items = cascade ? work.getSubtree() : work.is('batch') ? [work, ...work.children] : [work];
  const targets = setPaused(items, paused);
  if (targets.length === 0 && !work.is('batch')) {
    throw new Refusal(
      'conflict',
      `${address} is not a running agent or a batch or workflow, and only those can be paused or resumed.`,
    );
  }
  return { requested: address, paused, targets };
}

export function setAllPaused(runtime: OperationContext, paused: boolean): PauseReport {
  runtime.pause.set(paused);
  return { requested: 'all', paused, targets: setPaused([...runtime.tree.listLive()], paused) };
}
