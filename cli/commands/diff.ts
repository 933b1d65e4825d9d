import type { Command } from 'commander';
import type { Diff } from '../../runtime/extensions/checkpoints/diff.ts';
import { connect } from '../connection.ts';
import { addClientCommand, type ClientOptions, formatExamples } from '../options.ts';
import { renderFileDiff, renderFileSummary } from '../render/diff.ts';
import { print, printJson, printNotice, printPatch, toSingleLine } from '../terminal.ts';

type DiffOptions = ClientOptions & { stat?: boolean; steps?: boolean };

function printFiles({ files }: Diff, { stat }: DiffOptions): void {
  const byWorkspace = Map.groupBy(files, ({ workspace }) => workspace);
  for (const [workspace, group] of byWorkspace) {
    if (byWorkspace.size > 1) print(`# ${toSingleLine(workspace)}`);
    if (stat) print(group.map(renderFileSummary).join('\n'));
    else printPatch(group.map(renderFileDiff).join(''));
  }
  for (const { path } of files.filter(({ shared }) => shared))
    printNotice(`Other work, or a person, may have made the change to ${toSingleLine(path)}.`);
}

async function showDiff(id: string, options: DiffOptions): Promise<void> {
  const pages = await Array.fromAsync(connect(options).pages('GET /api/runtime/tasks/:id/diff', { id }));
  const diff = { ...(pages[0] as Diff), files: pages.flatMap(({ files }) => files) };
  if (options.json) return printJson(diff);
  if (options.steps) {
    for (const step of diff.steps)
      print(`${step.id}  ${step.state.padEnd(8)}  ${step.file_count} changed  ${toSingleLine(step.name)}`);
  } else printFiles(diff, options);
  if (diff.total === 0) printNotice(`No changes are recorded for ${id}.`);
  for (const warning of diff.warnings) printNotice(warning);
  if (diff.warnings.length > 0) process.exitCode = 1;
}

export function register(program: Command): void {
  addClientCommand(program, 'diff')
    .description('show how a run, or one of its steps, changed the files')
    .argument('<id>', 'a run id, or the w number of any item or step')
    .option('--stat', 'list the files only')
    .option('--steps', 'list the steps that changed files')
    .addHelpText('after', formatExamples('diff w42', 'diff w42 --steps', 'diff w42 > fix.patch'))
    .action(showDiff);
}
