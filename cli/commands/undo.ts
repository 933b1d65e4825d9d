import { join } from 'node:path';
import type { Command } from 'commander';
import { connect } from '../connection.ts';
import { addClientCommand, type ClientOptions, formatExamples } from '../options.ts';
import { printNotice, printReply, toSingleLine } from '../terminal.ts';

type UndoOptions = ClientOptions & { skipConflicts?: boolean; includeShared?: boolean };

const formatPath = ({ workspace, path }: { workspace: string; path: string }) =>
  toSingleLine(join(workspace, path));

async function undoChanges(id: string, options: UndoOptions): Promise<void> {
  const body = { skip_conflicts: options.skipConflicts, include_shared: options.includeShared };
  const report = await connect(options).call('POST /api/runtime/tasks/:id/undo', { id, body });
  printReply(options, report, ({ restored }) =>
    restored.length === 0
      ? 'No file was restored.'
      : restored.map((file) => `Restored ${formatPath(file)}`).join('\n'),
  );
  const problems = [
    ...report.skipped.map((file) => `Skipped ${formatPath(file)}: ${file.reason}`),
    ...report.warnings,
  ];
  for (const problem of problems) printNotice(problem);
  if (problems.length > 0) process.exitCode = 1;
}

export function register(program: Command): void {
  addClientCommand(program, 'undo')
    .description('restore the files that a run, or one of its steps, changed')
    .argument('<id>', 'a run id, or the w number of any item or step')
    .option('--skip-conflicts', 'restore the other files, and leave those that someone else has changed')
    .option('--include-shared', 'also restore files that someone else may have changed at the same time')
    .addHelpText('after', formatExamples('undo w42', 'undo w42 --skip-conflicts'))
    .action(undoChanges);
}
