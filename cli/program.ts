/// <reference types="vite/client" />
import { Command } from 'commander';
import manifest from '../package.json' with { type: 'json' };
import { formatExamples } from './options.ts';

// `--help` loads every command, so each one imports its large dependencies lazily, in its action.
const commands = import.meta.glob<(program: Command) => void>('./commands/*.ts', { import: 'register' });

export const program = new Command('troupe')
  .description('A self-hosted runtime for AI agents.')
  .version(manifest.version, '-V, --version', 'print the version')
  .showHelpAfterError('Add --help for usage and examples.')
  .addHelpText(
    'after',
    formatExamples('serve', 'run "How much disk is free?"', 'tasks list', 'tasks kill w42'),
  );

const requestedCommand = commands[`./commands/${process.argv[2]}.ts`];
for (const register of await Promise.all(
  (requestedCommand ? [requestedCommand] : Object.values(commands)).map((load) => load()),
))
  register(program);
