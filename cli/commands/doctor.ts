import type { Command } from 'commander';
import type { DoctorOptions } from '../doctor/doctor.ts';
import { addClientCommand, formatExamples } from '../options.ts';

export function register(program: Command): void {
  addClientCommand(program, 'doctor')
    .description('check the installation, with or without a running daemon, and say how to fix what is wrong')
    .option('--config <file>', "the config file (default: the running daemon's, or the data directory's)")
    .option('--app <file>', "the app (default: the running daemon's, or the config's)")
    .addHelpText('after', formatExamples('doctor', 'doctor --data-dir ./data --config troupe.toml'))
    .action(async (options: DoctorOptions) => (await import('../doctor/doctor.ts')).runDoctor(options));
}
