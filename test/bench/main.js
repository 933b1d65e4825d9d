import { readdirSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { describeMachine, evaluate, toTable, writeResults } from './harness/report.js';
import { MissingDependencyError, BENCH, BenchContext } from './harness/context.js';

const available = readdirSync(join(BENCH, 'rows')).map((file) => basename(file, '.js'));

const USAGE = `Usage: npm run bench -- [options] [row...]

Rows: ${available.join(', ')} (all, by default)

  --quick    tiny sizes: checks that the rows work, and measures nothing worth keeping
  --json     print the results as JSON, with every sample
  --profile  run the daemon under --cpu-prof, into test/bench/profiles/<row>
  --write    put the results in docs/benchmarks.md`;

function readArguments() {
  const flag = { type: 'boolean', default: false };
  const { values, positionals } = parseArgs({
    options: { quick: flag, json: flag, profile: flag, write: flag, help: flag },
    allowPositionals: true,
  });
  const unknown = positionals.find((name) => !available.includes(name));
  if (unknown) throw new Error(`There is no row named "${unknown}".`);
  if (values.write && (values.quick || values.profile))
    throw new Error('--write records real figures, so it cannot be combined with --quick or --profile.');
  return { ...values, rows: positionals.length > 0 ? [...new Set(positionals)] : available };
}

/** Catches errors, so that a skipped or failed row does not stop the others. */
async function run(row, { quick, profile }) {
  const profiles = profile ? join(BENCH, 'profiles', row) : undefined;
  if (profiles) rmSync(profiles, { recursive: true, force: true });
  const context = new BenchContext({ quick, profiles });
  try {
    const { measure } = await import(`./rows/${row}.js`);
    return { row, lines: (await measure(context)).map(evaluate), notes: context.notes };
  } catch (error) {
    const failed = !(error instanceof MissingDependencyError);
    return {
      row,
      lines: [],
      failed,
      notes: [failed ? `FAILED: ${error.stack}` : `skipped: ${error.message}`],
    };
  } finally {
    await context.close();
  }
}

let options;
try {
  options = readArguments();
} catch (error) {
  console.error(`${error.message}\n\n${USAGE}`);
  process.exit(2);
}
if (options.help) {
  console.log(USAGE);
  process.exit(0);
}

const results = [];
for (const row of options.rows) {
  console.error(`Measuring ${row}...`);
  results.push(await run(row, options));
  if (options.write) writeResults(results.at(-1));
}

const machine = describeMachine();
if (options.json) {
  console.log(JSON.stringify({ machine, quick: options.quick, results }, null, 2));
} else {
  console.log(`\n${toTable(results)}\n\n${machine}`);
  if (options.quick) console.log('These are --quick sizes: the figures mean nothing.');
  for (const { row, notes } of results) for (const note of notes) console.log(`${row}: ${note}`);
}
if (options.profile) console.error(`The profiles are in ${join(BENCH, 'profiles')}.`);
process.exitCode = results.some(({ failed }) => failed) ? 1 : 0;
