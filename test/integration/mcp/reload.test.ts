import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { expect, onTestFinished, test } from 'vitest';
import { parseSettings } from '../../../runtime/config/settings.ts';
import { mcpExtension } from '../../../runtime/extensions/mcp/index.ts';
import { OPERATOR } from '../../../runtime/tree/caller.ts';
import { startToolJob } from '../../../runtime/operations/commands/jobs.ts';
import { Runtime } from '../../../runtime/runtime.ts';
import { createTempDirectory } from '../../support/daemon.ts';
import { isRunning } from '../../support/model-daemon.ts';
import { REFERENCE_SERVER, MISBEHAVING_SERVER } from './fixtures.ts';

test('a reload adds servers, keeps unchanged ones, and lets a removed one finish its call', async () => {
  const root = createTempDirectory();
  const [dataDir, began, gate] = ['data', 'began', 'gate'].map((name) => join(root, name));
  const runtime = await Runtime.open({ dataDir });
  onTestFinished(() => runtime.close());
  await runtime.start();
  const options = { file: runtime.configFile, dataDir, toolNames: [], sections: runtime.configSections };
  const reload = async (mcp) => runtime.reconfigure(await parseSettings(stringify({ mcp }), options));
  const getPid = (name) => runtime.extensions.getService(mcpExtension).servers.get(name).session.link.pid;

  await reload({ ref: REFERENCE_SERVER, bad: MISBEHAVING_SERVER });
  const [retained, removed] = [getPid('ref'), getPid('bad')];
  const spec = { tool: 'bad__wait', args: { began, gate } };
  const job = startToolJob(runtime, OPERATOR, spec, { kind: 'mcp_tool_call', label: 'wait' });
  await expect.poll(() => existsSync(began)).toBe(true);

  await reload({ ref: REFERENCE_SERVER });
  expect(['shell', 'ref__echo', 'bad__wait'].map((name) => runtime.tools.has(name))).toEqual([
    true,
    true,
    false,
  ]);
  expect(getPid('ref')).toBe(retained);
  writeFileSync(gate, '');
  await job.waitForEnd();
  expect(job.record.outcome.text).toBe('released');
  await expect.poll(() => isRunning(removed)).toBe(false);
});
