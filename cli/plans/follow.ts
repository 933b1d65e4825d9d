import { setTimeout } from 'node:timers/promises';
import type { PlanView } from '../../runtime/extensions/plans/views/schemas.ts';
import { collectPages, connect } from '../connection.ts';
import type { ClientOptions } from '../options.ts';
import { detachOnInterrupt, isDaemonUnavailable } from '../retry.ts';
import { printNotice, escapeControls, print, printJson } from '../terminal.ts';
import { renderHeading, renderLanes, renderLocations, renderPlanEvent, renderTasks } from './render.ts';

const REFRESH_MS = 500;

/** The lane table, redrawn in place below the scrolling events. Drawn only if stderr is a TTY. */
class LaneDisplay {
  #lineCount = 0;

  clear(): void {
    if (this.#lineCount > 0) process.stderr.write(`\x1b[${this.#lineCount}F\x1b[J`);
    this.#lineCount = 0;
  }

  draw(plan: PlanView): void {
    if (!process.stderr.isTTY) return;
    const lines = escapeControls(`\n${renderHeading(plan)}\n${renderLanes(plan.lanes)}`)
      .split('\n')
      .slice(0, (process.stderr.rows || 24) - 1);
    // Auto-wrap is disabled, so the terminal truncates a long line and the line count stays exact.
    process.stderr.write(`\x1b[?7l${lines.join('\n')}\n\x1b[?7h`);
    this.#lineCount = lines.length;
  }
}

const listAgentsAwaitingApproval = ({ lanes }: PlanView): string[] =>
  lanes
    .flatMap(({ worker, reviewer }) => [worker, reviewer])
    .flatMap((agent) => (agent?.parked_on === 'approval' ? agent.agent_id : []));

/** Prints events and lanes until the plan ends. Reconnects after a daemon restart. */
async function pollUntilEnded(options: ClientOptions, id: string): Promise<void> {
  const display = new LaneDisplay();
  let reportedAgents: string[] = [];
  let after = 0;
  let hasConnected = false;
  let isDisconnected = false;
  for (;;) {
    try {
      const client = connect(options);
      const plan = await client.call('GET /api/plans/:id', {
        id,
        query: { wait_ms: hasConnected ? REFRESH_MS : 0 },
      });
      if (!options.json) {
        const events = await collectPages(
          client.pages('GET /api/plans/:id/events', { id, query: { after } }),
          (page) => page.events,
        );
        after = events.at(-1)?.seq ?? after;
        display.clear();
        if (!hasConnected) printNotice(renderLocations(plan));
        for (const line of events.map(renderPlanEvent)) if (line !== null) printNotice(line);
        const waitingAgents = listAgentsAwaitingApproval(plan);
        for (const agent of waitingAgents.filter((agent) => !reportedAgents.includes(agent)))
          printNotice(`${agent} waits for approval of a command. "troupe approvals" shows it.`);
        reportedAgents = waitingAgents;
        if (plan.summary === null) display.draw(plan);
      }
      if (plan.summary !== null) return;
      [hasConnected, isDisconnected] = [true, false];
    } catch (error) {
      if (!isDaemonUnavailable(error) || !hasConnected) throw error;
      display.clear();
      if (!isDisconnected) printNotice('The daemon is unreachable. Waiting to reconnect.');
      isDisconnected = true;
      await setTimeout(REFRESH_MS);
    }
  }
}

export async function showPlan(options: ClientOptions, id: string): Promise<PlanView> {
  const client = connect(options);
  const plan = await client.call('GET /api/plans/:id', { id });
  const tasks = await collectPages(client.pages('GET /api/plans/:id/tasks', { id }), (page) => page.tasks);
  const lanes = plan.summary === null ? [renderLanes(plan.lanes)] : [];
  if (options.json) printJson({ ...plan, tasks });
  else print([`${renderHeading(plan)}\n${renderLocations(plan)}`, ...lanes, renderTasks(tasks)].join('\n\n'));
  return plan;
}

/** Progress goes to stderr, and the result to stdout. Throws unless the plan succeeded. */
export async function followPlan(options: ClientOptions, id: string): Promise<void> {
  detachOnInterrupt(id, `troupe plan status ${id} --follow`);
  await pollUntilEnded(options, id);
  const { state } = await showPlan(options, id);
  if (state === 'cancelled') throw new Error(`${id} was killed. Run "troupe plan resume ${id}" to continue.`);
  if (state !== 'succeeded')
    throw new Error(`${id} failed. Run "troupe plan retry ${id} TASK" or "troupe plan skip ${id} TASK".`);
}
