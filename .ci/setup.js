// Installs and builds whatever is missing or stale, so that `npm start` and `npm test` work in a fresh clone.
import { execFileSync } from 'node:child_process';
import { globSync, rmSync, statSync, writeFileSync } from 'node:fs';

const getModifiedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function updateIfStale(stamp, sources, update) {
  if (sources.every((source) => getModifiedAt(source) < getModifiedAt(stamp))) return;
  update();
  writeFileSync(stamp, '');
}

const runNpm = (...args) => execFileSync('npm', args, { stdio: ['ignore', 'inherit', 'inherit'] });

// Without scripts, because `prepare` would build the package's types too, which running it does not need.
updateIfStale('node_modules/.installed', ['package-lock.json'], () =>
  runNpm('ci', '--include=dev', '--ignore-scripts'),
);

const sources = globSync('{machines,runtime,inspect,http,cli,console,examples}/**');
updateIfStale('dist/.built', [...sources, 'package-lock.json'], () => {
  rmSync('dist', { recursive: true, force: true });
  runNpm('run', '--silent', 'build');
});
