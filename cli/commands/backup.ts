import type { Command } from 'commander';
import { getDefaultDataDir } from '../../http/discovery.ts';
import { formatExamples } from '../options.ts';
import { printReply } from '../terminal.ts';

async function runBackup(target: string, options: { dataDir: string; json?: boolean }): Promise<void> {
  const { createBackup } = await import('../../runtime/operations/history/backup.ts');
  printReply(
    options,
    await createBackup(options.dataDir, target),
    ({ folder, archives }) =>
      `Backed up the database and ${archives} archive file(s) to ${folder}\nTo restore, name a copy of that directory in "troupe serve --paused --data-dir".`,
  );
}

export function register(program: Command): void {
  program
    .command('backup')
    .description('copy the data directory, whether or not a daemon is using it')
    .argument('<dir>', 'a new or empty directory')
    .option('--data-dir <dir>', 'the data directory to copy', getDefaultDataDir())
    .option('--json', 'print JSON')
    .addHelpText('after', formatExamples('backup /mnt/backups/troupe-$(date +%F)'))
    .action(runBackup);
}
