import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { deleteSavedOutputs } from '../../../runtime/work/saved-output.ts';
import { useNats } from '../../support/nats.ts';
import { PROVIDER_KEY, readFileCall, shellCall, startToolDriver } from '../access/tool-driver.ts';

const { startFleet } = useNats();

test.each(['task', 'remote'])('the model pages through a long output, redacted, in %s mode', async (mode) => {
  const { daemon, workspace, runJob } = await startToolDriver(
    { main: { approval: 'auto' } },
    { mode, startFleet },
  );
  writeFileSync(join(workspace, 'key'), `${PROVIDER_KEY}\n`);
  const [short, long, endless] = await runJob([
    shellCall('seq 2'),
    shellCall('seq 50000; cat key; seq 50000; exit 3'),
    shellCall('seq 1000000'),
  ]);
  const getPath = (result) => /output:\w+/.exec(result)[0];
  expect(short).toBe('1\n2\n');
  expect(long).toMatch(/\n50000\n\[.*read_file with the path output:\w+]\n\[exit code 3]$/);

  const readPage = (result, offset) => ({
    name: 'read_file',
    args: { path: getPath(result), offset, limit: 3 },
  });
  expect(await runJob([readPage(long, 50_000), readPage(endless, 500_000)])).toEqual([
    '50000\n[redacted]\n1\n[Lines 50000 to 50002. Continue with offset 50003.]',
    expect.stringMatching(/^500000\n/),
  ]);
  const directory = join(daemon.dataDir, 'output');
  for (const name of readdirSync(directory)) {
    const text = readFileSync(join(directory, name), 'utf8');
    expect(text.includes(PROVIDER_KEY)).toBe(false);
    expect(text.length).toBeLessThan(4.2e6);
  }

  await deleteSavedOutputs(daemon.dataDir, Infinity);
  expect(await runJob([readFileCall(getPath(long))])).toEqual([expect.stringContaining('no such file')]);
});
