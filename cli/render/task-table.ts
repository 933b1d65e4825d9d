import type { Client } from '../../http/client.ts';
import type { Row } from '../../runtime/operations/queries/rows.ts';
import type { WorkListing } from '../../runtime/operations/queries/tasks.ts';
import { formatDuration, formatTable } from '../format.ts';

/** Fetches all pages of the live work listing. */
export async function fetchTasks(client: Client): Promise<WorkListing> {
  const pages = await Array.fromAsync(client.pages('GET /api/runtime/tasks'));
  const running = pages.flatMap((page) => page.running);
  const unreaped = pages.flatMap((page) => page.unreaped);
  // A batch is repeated on every page that has one of its members.
  const batches = new Map(pages.flatMap((page) => page.batches).map((batch) => [batch.id, batch]));
  return { running, unreaped, batches: [...batches.values()], total: running.length + unreaped.length };
}

/** On a TTY, a short prefix that the CLI accepts as an address. Otherwise the full id, as the API needs. */
export const formatId = (id: string): string => (process.stdout.isTTY ? id.slice(0, 8) : id);

function toCells(row: Row): string[] {
  const annotations = [
    row.parent && `parent ${row.parent}`,
    row.run_id && `run ${formatId(row.run_id)}`,
    row.pid && `pid ${row.pid}`,
    row.attempt > 1 && `attempt ${row.attempt}`,
    row.parked_on ? `on ${row.parked_on}` : row.pause_requested && 'pausing',
    row.waits_for && `waits for ${row.waits_for}`,
  ];
  const name = [row.name, ...annotations.filter(Boolean).map((annotation) => `(${annotation})`)].join(' ');
  return [row.id, row.kind, formatDuration(row.elapsed_ms), row.state, name];
}

/** A batch's members are listed together, at the position of the first. */
function groupByBatch(rows: Row[]): (string[] | string)[] {
  const groups = Map.groupBy(rows, (row) => row.batch_id ?? row.id);
  return [...groups].flatMap(([key, members]) => [
    ...(members[0]?.batch_id ? [`batch ${key} — ${members.length} member(s):`] : []),
    ...members.map(toCells),
  ]);
}

const HEADER = ['ID', 'KIND', 'ELAPSED', 'STATE', 'NAME'];

export function renderTasks({ running, unreaped }: WorkListing): string {
  const listed =
    running.length === 0
      ? 'No work items are currently running.'
      : `Running work items (${running.length}):\n${formatTable([HEADER, ...groupByBatch(running)])}`;
  if (unreaped.length === 0) return listed;
  return `${listed}\n\nProcesses that outlived a kill (${unreaped.length}):\n${formatTable([HEADER, ...unreaped.map(toCells)])}`;
}
