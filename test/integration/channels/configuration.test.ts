import { expect, onTestFinished, test, vi } from 'vitest';
import { loadSettings } from '../../../runtime/config/settings.ts';
import { channelsExtension } from '../../../runtime/extensions/channels/index.ts';
import { Runtime } from '../../../runtime/runtime.ts';
import { createRepository, runPlan } from '../plans/fixtures.ts';
import { createToolStep, Daemon, createPlaybookConfig } from '../../support/daemon.ts';
import { startTelegram } from '../../support/telegram.ts';
import { startWithChannel } from './fixtures.ts';

const SLOW = createPlaybookConfig({ main: [{ wait_seconds: 600 }] });

/** Starts an in-process runtime. `reconfigure` replaces its channels. */
async function startRuntime(telegram, channels) {
  vi.stubEnv('BOT_TOKEN', telegram.env.BOT_TOKEN);
  const files = new Daemon().configure({ ...SLOW, channels });
  const { dataDir, configFile } = files;
  const runtime = await Runtime.open({ dataDir, configFile });
  onTestFinished(() => runtime.close().then(vi.unstubAllEnvs));
  await runtime.start();
  const reconfigure = async (channels) => {
    files.configure({ ...SLOW, channels });
    await runtime.reconfigure(
      await loadSettings({ file: configFile, dataDir, toolNames: [], sections: runtime.configSections }),
    );
  };
  return { runtime, reconfigure };
}

test('an escalation in a plan is sent only to notify_to', async () => {
  const telegram = await startTelegram();
  const config = createPlaybookConfig({
    worker: [createToolStep('escalate_to_supervisor', { message: 'Which database?' }), { wait_seconds: 600 }],
  });
  const daemon = await startWithChannel(telegram, config, { notify: ['escalation'], notify_to: 222 });
  const repo = createRepository(daemon, 'repo');
  await runPlan(daemon, { repo, tasks: [{ id: 'migrate', prompt: 'Work.' }] });
  const { id, name } = await daemon.waitForRow({ agent: 'worker' });
  const text = `${id} (${name}) asks for help:\nWhich database?\n${daemon.url}/#/lineage/${id}`;
  await expect.poll(() => telegram.sent).toMatchObject([{ to: '222', text }]);
});

test('a reload opens a channel, and a recipient removed from allow gets no queued message', async () => {
  const telegram = await startTelegram();
  const { runtime, reconfigure } = await startRuntime(telegram, {});
  await reconfigure({ chat: telegram.config });
  telegram.simulateMessage(111, '/help');
  await expect.poll(telegram.texts).toEqual([expect.stringContaining('/stop')]);

  const channels = runtime.extensions.getService(channelsExtension);
  await expect.poll(() => channels.outbox.getBacklog('chat')).toEqual([]);
  telegram.isDown = true;
  for (const recipient of ['111', '222'])
    channels.enqueueMessage({ channel: 'chat', recipient }, 'reply', 'queued');
  await reconfigure({ chat: { ...telegram.config, allow: [222] } });
  telegram.isDown = false;
  await expect.poll(() => channels.outbox.getBacklog('chat')).toEqual([]);
  expect(telegram.sent.slice(1)).toMatchObject([{ to: '222', text: 'queued' }]);
});
