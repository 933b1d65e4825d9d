import { globSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

// Builds the daemon, the CLI and the examples, one module per source file. The console has its own config.
export default defineConfig({
  logLevel: 'warn',
  build: {
    ssr: true,
    target: 'node26',
    emptyOutDir: false,
    rolldownOptions: {
      input: globSync('{machines,runtime,inspect,http,cli,examples}/**/*.ts'),
      // The examples import the package by its name, as a user's app does.
      external: ['troupe'],
      output: { preserveModules: true, preserveModulesRoot: '.', entryFileNames: '[name].js' },
    },
  },
  test: {
    // The build that users run, not the development one that Vitest would pick.
    alias: { xstate: fileURLToPath(import.meta.resolve('xstate')) },
    projects: ['unit', 'integration', 'e2e'].map((name) => ({
      extends: true,
      test: { name, include: [`test/${name}/**/*.test.ts`] },
    })),
    // Most tests start a daemon, and compiling its modules is much of that.
    env: { NODE_COMPILE_CACHE: fileURLToPath(import.meta.resolve('./node_modules/.cache/compiled')) },
    testTimeout: 180_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 45_000, interval: 20 } },
    maxWorkers: 2,
  },
});
