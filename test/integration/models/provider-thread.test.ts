import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { cleanEnv, Daemon, startDaemon } from '../../support/daemon.ts';
import { requestTool, HANG, startModelDaemon } from '../../support/model-daemon.ts';

const LIBRARY = new URL('../../../dist/runtime/index.js', import.meta.url);

/** Runs a program that embeds Troupe, and returns its output. The program must exit by itself. */
async function runEmbeddingProgram(reply, extraCode = '', model = {}) {
  const start = (config) => new Daemon().configure(config);
  const { daemon, server } = await startModelDaemon(reply, { model, start });
  const program = `
    import { openTroupe } from '${LIBRARY}';
    const open = () => openTroupe(${JSON.stringify({ dataDir: daemon.dataDir, configFile: daemon.configFile })});
    let troupe = await open();
    const started = new Promise((resolve) => process.once('worker', resolve));
    const { id } = await troupe.run({ task: 'go' });
    const thread = await started;
    ${extraCode}
    console.log((await troupe.wait(id)).result);
    await troupe.close();`;
  const env = { ...cleanEnv, LOCAL_KEY: 'local-secret' };
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
    env,
  });
  return { printed: stdout.trim(), server };
}

test('an embedding program stays alive until its model has replied, and then exits', async () => {
  expect((await runEmbeddingProgram(() => ({ text: 'Hello' }))).printed).toBe('Hello');
});

test('a call whose thread dies is retried on a new one', async () => {
  const replies = [HANG, { text: 'Again' }];
  const terminateThreadOnFirstMessage = `thread.once('message', () => thread.terminate());`;
  const { printed, server } = await runEmbeddingProgram(() => replies.shift(), terminateThreadOnFirstMessage);
  expect([printed, server.requests.length]).toEqual(['Again', 2]);
});

test('a summary that arrives during a shutdown resets the context usage of the resumed run', async () => {
  const replies = [
    { ...requestTool('read_file', { path: 'missing' }), usage: { input: 96_000, output: 0 } },
    { text: 'THE SUMMARY' },
    { text: 'Done' },
  ];
  const reopenOnSummary = `
    await new Promise((closed) =>
      thread.prependListener('message', (text) => /"replied".*THE SUMMARY/.test(text) && closed(troupe.close())),
    );
    troupe = await open();`;
  const { printed } = await runEmbeddingProgram(() => replies.shift(), reopenOnSummary, {
    context_window: 100_000,
  });
  expect(printed).toBe('Done');
});

test('with NODE_USE_ENV_PROXY, a call goes through the proxy', async () => {
  const proxiedUrls = [];
  const proxy = createServer((incoming, outgoing) => {
    const { url, method, headers } = incoming;
    proxiedUrls.push(url);
    const relay = (response) => response.pipe(outgoing.writeHead(response.statusCode, response.headers));
    incoming.pipe(request(url, { method, headers }, relay));
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  const address = `http://127.0.0.1:${proxy.address().port}`;
  const proxied = { NODE_USE_ENV_PROXY: '1', http_proxy: address, no_proxy: '', NO_PROXY: '' };

  const { daemon, server } = await startModelDaemon(() => ({ text: 'Hello' }), {
    start: (config, { env }) => startDaemon(config, { env: { ...env, ...proxied } }),
  });
  expect((await daemon.post('/webhook', { message: 'go' })).body).toMatchObject({ response: 'Hello' });
  expect(proxiedUrls).toEqual([`${server.url}/chat/completions`]);
});
