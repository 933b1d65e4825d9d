// Rewrites fixture.tar.gz with the release that defined format 1:
//   node test/integration/recovery/format-1/generate.js RELEASE/dist
import { join, resolve } from 'node:path';
import { startVitest } from 'vitest/node';

const [dist] = process.argv.slice(2);
if (!dist) throw new Error('Pass the dist directory of a build of commit 01f1b3e.');

// The workload runs under Vitest because the daemon and the mock servers of test/support do.
await startVitest([], {
  run: true,
  projects: [{ extends: true, test: { include: ['test/integration/recovery/format-1/workload.ts'] } }],
  testTimeout: 300_000,
  provide: { releaseMain: join(resolve(dist), 'cli/main.js') },
});
