import type { Command } from 'commander';
import type { BatchSnapshot } from '../watch/snapshot.ts';
import type { ConversationEntry } from '../watch/entries.ts';
import { formatTime, formatCost, formatDuration, formatTable } from '../format.ts';
import { formatExamples } from '../options.ts';
import { toSingleLine, escapeControls, print, printJson } from '../terminal.ts';

const MAX_MAIL_ROWS = 10;
const HOME_AND_CLEAR = '\x1b[H\x1b[J';

type TableCell = string | number | null | undefined;

const formatIfNumber = (value: number | null | undefined, format: (value: number) => string) =>
  typeof value === 'number' ? format(value) : null;

const renderPanel = (headings: string[], rows: TableCell[][]) =>
  rows.length === 0
    ? []
    : [formatTable([headings, ...rows.map((row) => row.map((cell) => String(cell ?? '-')))])];

function renderSnapshot({ batchId, source, agents, lanes, mail }: BatchSnapshot): string {
  const panels = [
    ...renderPanel(
      ['LANE', 'TASK', 'REPO', 'STATE', 'DONE', 'ELAPSED', 'CONTEXT', 'COST', 'TOOLS', 'STEP', 'LAST TOOL'],
      lanes.map(({ laneNumber, taskId, repoId, status, progress, worker }) => [
        laneNumber,
        taskId,
        repoId,
        status,
        progress && `${progress.checked ?? 0}/${progress.total ?? 0}`,
        formatIfNumber(worker?.elapsedMs, formatDuration),
        formatIfNumber(worker?.contextPct, (pct) => `${Math.round(pct)}%`),
        formatIfNumber(worker?.costUsd, formatCost),
        worker?.toolCalls,
        progress?.currentStep,
        worker?.lastTool,
      ]),
    ),
    ...renderPanel(
      ['AGENT', 'ROLE', 'LANE', 'TASK', 'PID', 'STATE'],
      agents.map(({ agentId, role, laneNumber, taskId, pid, status }) => [
        agentId,
        role,
        laneNumber,
        taskId,
        pid,
        status,
      ]),
    ),
    ...renderPanel(
      ['MAIL', 'FROM', 'TO', 'TYPE', 'STATE', 'TEXT'],
      mail
        .slice(-MAX_MAIL_ROWS)
        .map(({ timestamp, from, to, type, status, content }) => [
          formatIfNumber(timestamp, formatTime),
          from,
          to,
          type,
          status,
          content,
        ]),
    ),
  ];
  if (panels.length === 0) return 'No lanes, agents or mail yet.';
  return [`Batch ${toSingleLine(batchId ?? '(unnamed)')}, from the ${source} files`, ...panels].join('\n\n');
}

const renderEntry = ({ ts, agentId, type, text }: ConversationEntry) =>
  toSingleLine(`${formatIfNumber(ts, formatTime) ?? '--:--:--'}  ${agentId}  ${type}  ${text}`);

/** Draws the tables in at most two thirds of the screen, and the end of `conversation` below them. */
function drawScreen(snapshot: BatchSnapshot, conversation: ConversationEntry[]): void {
  const [columns, rows] = [process.stdout.columns || 80, process.stdout.rows || 24];
  const snapshotLines = renderSnapshot(snapshot)
    .split('\n')
    .slice(0, Math.floor((rows * 2) / 3));
  const conversationLines = conversation
    .slice(-Math.max(1, rows - snapshotLines.length - 2))
    .map(renderEntry);
  const lines = [...snapshotLines, '', ...conversationLines].map((line) =>
    escapeControls(line).slice(0, columns),
  );
  process.stdout.write(`${HOME_AND_CLEAR}${lines.join('\n')}\n`);
}

async function runWatch(dir: string, { once, json }: { once?: boolean; json?: boolean }): Promise<void> {
  const { watchArtifacts, MAX_RECENT_ENTRIES } = await import('../watch/watch.ts');
  let snapshot: BatchSnapshot | undefined;
  let conversation: ConversationEntry[] = [];
  let redrawTimer: NodeJS.Timeout | undefined;
  for await (const update of watchArtifacts(dir)) {
    const entries =
      update.kind === 'entry' ? [update] : update.kind === 'snapshot' ? update.conversation : [];
    if (json) {
      printJson(update);
    } else if (once || !process.stdout.isTTY) {
      if (update.kind !== 'entry') print(`${renderSnapshot(update)}\n`);
      for (const entry of entries) print(renderEntry(entry));
    } else {
      if (update.kind !== 'entry') snapshot = update;
      conversation = [...conversation, ...entries].slice(-MAX_RECENT_ENTRIES);
      redrawTimer ??= setTimeout(() => {
        redrawTimer = undefined;
        if (snapshot) drawScreen(snapshot, conversation);
      }, 50);
    }
    if (once) return;
  }
}

export function register(program: Command): void {
  program
    .command('watch')
    .description("follow a plan's files, Troupe's or Taskplane's, without a daemon and without writing")
    .argument(
      '<dir>',
      'a data directory, an artifacts directory such as .pi, or the project that holds a .pi',
    )
    .option('--once', 'print the present state and exit')
    .option('--json', 'print one JSON object a line')
    .addHelpText(
      'after',
      formatExamples('watch ~/.local/share/troupe', 'watch .pi --once --json | jq .lanes'),
    )
    .action(runWatch);
}
