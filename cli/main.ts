#!/usr/bin/env node
import manifest from '../package.json' with { type: 'json' };
import { printNotice } from './terminal.ts';

// EPIPE from a reader that exits early, such as `head`, is not an error.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code === 'EPIPE') process.exit();
  printNotice(`troupe: Cannot write the output: ${error.message}`);
  process.exit(1);
});
process.stderr.on('error', () => {});

try {
  // An older Node may fail to parse the other modules, so they are imported after this check.
  const [actualVersion, minimumVersion] = [process.versions.node, manifest.engines.node.replace('>=', '')];
  if (parseInt(actualVersion) < parseInt(minimumVersion))
    throw new Error(`Node ${actualVersion} is too old. Install Node ${minimumVersion} or later.`);
  const { program } = await import('./program.ts');
  await program.parseAsync();
} catch (error) {
  printNotice(`troupe: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
}
