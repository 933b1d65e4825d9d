import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createToolStep, Daemon, createPlaybookConfig } from '../../../support/daemon.ts';
import { startModelServer } from '../../../support/model-server.ts';
import { startTelegram } from '../../../support/telegram.ts';

export const FIXTURE_FILE = join(import.meta.dirname, 'fixture.tar.gz');
/** Where the fixture is generated, and so the prefix of every absolute path in it. */
export const ORIGINAL_ROOT = '/tmp/troupe-format-1';
/** The daemon's clock when the workload starts its unfinished work. */
export const CRASH_TIME = Date.parse('2026-06-15T12:00:00Z');

export const ANSWER = 'Answered.';
export const REASONING = 'The file comes first.';
export const SUMMARY = 'Summary: HOLD until the build is green.';

/** Calls one tool, then answers. With `blocksOnHold`, a conversation that contains HOLD never gets its answer. */
function createReply({ system, messages, body }, blocksOnHold) {
  if (system.includes('<prompt>')) return { text: '<prompt>\nBe exact.\n</prompt>' };
  if (blocksOnHold && /summar/i.test(system + messages.at(-1).text)) return { text: SUMMARY };
  if (messages.every(({ role }) => role === 'user')) {
    return {
      reasoning: REASONING,
      calls: [{ name: 'shell', args: { command: 'echo worked >> work.txt' } }],
      usage: { input: messages[0].text.includes('COMPACT') ? 80_000 : 900, output: 20, cacheRead: 100 },
    };
  }
  const isBlocked = blocksOnHold && JSON.stringify(body).includes('HOLD');
  return isBlocked ? { text: 'Almost', hang: true } : { text: ANSWER };
}

function createConfig(model, telegram) {
  const scripted = createPlaybookConfig({
    delegator: [
      createToolStep('sessions_spawn', { task: '{{message}}', agent: 'main' }),
      { say: 'Delegated.' },
    ],
    joiner: [
      createToolStep('sessions_spawn', {
        action: 'spawn_batch',
        agent: 'main',
        lanes: 1,
        tasks: ['First member', '{{message}}', 'Last member'],
      }),
      createToolStep('sessions_spawn', { action: 'join', batch_id: '{{result.batch_id}}' }),
      { say: 'Joined {{result.completed.length}}.' },
    ],
    sleeper: [
      createToolStep('shell', { command: 'echo started >> sleeper.txt; sleep 600' }),
      { say: '{{result}}' },
    ],
    failing: [{ fail: 'The provider is down.' }],
  });
  const small = {
    context_window: 100_000,
    max_output_tokens: 1000,
    usd_per_mtok_in: 3,
    usd_per_mtok_out: 15,
  };
  return {
    default_agent: 'main',
    limits: { steer_queue: 1 },
    providers: {
      local: { kind: 'anthropic', base_url: model.url, api_key_env: 'LOCAL_KEY', models: { small } },
    },
    playbooks: scripted.playbooks,
    agents: {
      ...scripted.agents,
      main: { model: 'local/small', approval: 'auto', prompt: 'Be brief.' },
      careful: { model: 'local/small', approval: 'ask' },
      external: { acp: ['node', '../acp-agent.js'] },
    },
    channels: { phone: telegram.config },
  };
}

/** The daemon and mock servers that both write and open the fixture. `startAt` sets the daemon's clock. */
export async function createEnvironment({ blocksOnHold = false, ...options }) {
  const blockedRequests = [];
  const model = await startModelServer({
    protocol: 'anthropic',
    reply(request) {
      const reply = createReply(request, blocksOnHold);
      if (reply.hang) blockedRequests.push(request);
      return reply;
    },
  });
  onTestFinished(() => model.close());
  const telegram = await startTelegram();
  const env = {
    ...telegram.env,
    LOCAL_KEY: 'local-secret',
    NODE_OPTIONS: `--import=${new URL('clock.js', import.meta.url)}`,
  };
  const daemon = new Daemon({ ...options, env }).configure(createConfig(model, telegram));
  symlinkSync(join(import.meta.dirname, '../../acp/scripted-agent.js'), join(daemon.root, 'acp-agent.js'));

  function startAt(time) {
    daemon.env.CLOCK_OFFSET_MS = `${time - Date.now()}`;
    return daemon.start();
  }
  return { daemon, model, telegram, blockedRequests, startAt };
}
