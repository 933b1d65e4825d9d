// Runs dependency-cruiser on a copy of the source in which every import is visible to it. On the source
// itself, it misses `import.meta.glob` and the type imports of Svelte components.
import { spawnSync } from 'node:child_process';
import {
  globSync,
  mkdirSync,
  mkdtempDisposableSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

const DIRECTORIES = ['machines', 'runtime', 'inspect', 'http', 'cli', 'console'];

function toTypeScript(path) {
  const source = readFileSync(path, 'utf8');
  const script = path.endsWith('.svelte')
    ? [...source.matchAll(/^<script.*?>$(.*?)<\/script>/gms)].map(([, body]) => body).join('\n')
    : source;
  const globImports = [...script.matchAll(/import\.meta\.glob.*?\(\s*'(.+?)'/gs)]
    .flatMap(([, pattern]) => globSync(pattern, { cwd: dirname(path) }))
    .map((target) => `import './${target}';`);
  return [script, ...globImports].join('\n');
}

using copy = mkdtempDisposableSync(join(tmpdir(), 'troupe-imports-'));
for (const path of globSync(`{${DIRECTORIES}}/**/*.{ts,svelte,css}`)) {
  mkdirSync(join(copy.path, dirname(path)), { recursive: true });
  // An import of `X.svelte` resolves to `X.svelte.ts`.
  writeFileSync(join(copy.path, path.replace(/\.svelte$/, '$&.ts')), toTypeScript(path));
}
for (const path of ['node_modules', 'package.json']) symlinkSync(resolve(path), join(copy.path, path));

const args = ['--config', resolve('.dependency-cruiser.js'), '--output-type', 'err-long', ...DIRECTORIES];
const { status } = spawnSync(resolve('node_modules/.bin/depcruise'), args, {
  cwd: copy.path,
  stdio: 'inherit',
});
process.exitCode = status === 0 ? 0 : 1;
