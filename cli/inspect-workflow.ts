import { connect } from './connection.ts';
import { followWork } from './follow.ts';
import type { ClientOptions } from './options.ts';
import { renderEvent } from './render/events.ts';
import { renderRun } from './render/workflows.ts';
import { printReply } from './terminal.ts';

const TRANSITION_COUNT = 20;

/** Prints a live or ended workflow run. With `follow`, then prints its transitions until it ends. */
export async function inspectWorkflowRun(
  id: string,
  options: ClientOptions & { follow?: boolean },
): Promise<void> {
  const client = connect(options);
  const query = { before: Number.MAX_SAFE_INTEGER, limit: TRANSITION_COUNT };
  const { transitions } = await client.call('GET /api/runs/:id/transitions', { id, query });
  const run = await client.call('GET /api/runs/:id', { id });
  printReply(options, { ...run, transitions: transitions.toReversed() }, renderRun);
  if (!options.follow) return;
  await followWork(options, id, {
    after: transitions[0]?.seq,
    onEvent: (event) => printReply(options, event, renderEvent),
  });
}
