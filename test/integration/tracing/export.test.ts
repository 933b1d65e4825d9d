import { expect, test } from 'vitest';
import { createToolStep, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { startCollector } from './collector.ts';

const USAGE = { input_tokens: 100, output_tokens: 7 };
const createParentChildConfig = (command) =>
  createPlaybookConfig({
    main: [
      createToolStep('sessions_spawn', {
        action: 'spawn_batch',
        tasks: [{ task: 'A private task.', agent: 'helper' }],
      }),
      createToolStep('sessions_spawn', { action: 'join', batch_id: '{{result.batch_id}}' }),
      { say: 'A private answer.', usage: USAGE },
    ],
    helper: [createToolStep('shell', { command }), { say: 'Helped.', usage: USAGE }],
  });

/** Each span as the path of names from its root. */
function listSpanPaths(spans) {
  const getPath = ({ name, parentSpanId }) =>
    parentSpanId ? `${getPath(spans.find(({ spanId }) => spanId === parentSpanId))} > ${name}` : name;
  return spans.map(getPath).sort();
}

const EXPECTED_PATHS = [
  'invoke_agent main',
  'invoke_agent main > batch',
  'invoke_agent main > batch > invoke_agent helper',
  'invoke_agent main > batch > invoke_agent helper > execute_tool shell',
  'invoke_agent main > batch > invoke_agent helper > execute_tool shell > process',
  'invoke_agent main > execute_tool sessions_spawn',
  'invoke_agent main > execute_tool sessions_spawn',
];

test('a job is one trace in the shape of its tree, with no text, flushed by a shutdown', async () => {
  const collector = await startCollector({ authorization: 'Basic a+b==' });
  const daemon = await startDaemon(
    {
      ...createParentChildConfig('echo private; exit 1'),
      tracing: { url: collector.url, headers_env: 'OTLP_HEADERS' },
    },
    { env: { OTLP_HEADERS: 'Authorization=Basic a+b==' } },
  );
  await daemon.post('/webhook', { message: 'A private question.' });
  const [{ work_id }] = (await daemon.get('/api/jobs')).jobs;
  const charges = await daemon.listEvents(work_id, 'usage_delta');
  const sumUsage = (field) => charges.reduce((sum, { payload }) => sum + payload[field], 0);
  await daemon.stop();

  const { spans, bodies } = collector;
  expect(listSpanPaths(spans)).toEqual(EXPECTED_PATHS);
  expect(new Set(spans.map(({ traceId }) => traceId)).size).toBe(1);
  expect(bodies.join()).not.toContain('private');
  expect(spans.find(({ name }) => name === 'invoke_agent main')).toMatchObject({
    resource: { 'service.name': 'troupe' },
    status: { code: 0 },
    attributes: {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': 'main',
      'gen_ai.provider.name': 'playbook',
      'gen_ai.request.model': 'main',
      'gen_ai.usage.input_tokens': sumUsage('inputTokens'),
      'gen_ai.usage.output_tokens': sumUsage('outputTokens'),
      'gen_ai.usage.cache_read.input_tokens': sumUsage('cacheReadTokens'),
      'gen_ai.usage.cache_write.input_tokens': sumUsage('cacheWriteTokens'),
    },
  });
  expect(spans.find(({ name }) => name === 'execute_tool shell')).toMatchObject({
    status: { code: 2 },
    attributes: {
      'gen_ai.tool.name': 'shell',
      'gen_ai.tool.call.id': expect.any(String),
      'error.type': 'unknown',
    },
  });
});

test('parent span ids survive a crash, and content = true exports names and results', async () => {
  const collector = await startCollector();
  const daemon = await startDaemon({
    ...createParentChildConfig('sleep 300'),
    tracing: { url: `${collector.url}/v1/traces`, content: true },
  });
  await daemon.startRun('Go.');
  await daemon.waitForRow({ kind: 'process', state: 'running' });
  await expect.poll(() => collector.spans.length).toBe(1);
  await daemon.crashAndRestart();

  await expect.poll(() => collector.spans.length).toBe(EXPECTED_PATHS.length);
  expect(listSpanPaths(collector.spans)).toEqual(EXPECTED_PATHS);
  expect(collector.spans.at(-1).attributes).toMatchObject({
    'troupe.attempt': 2,
    'troupe.work.name': 'sub-agent: Go.',
    'troupe.result': 'A private answer.',
  });
});

test('a collector that rejects or hangs delays neither work nor a shutdown', async () => {
  const collector = await startCollector({ authorization: 'Bearer expected' });
  const daemon = await startDaemon({
    ...createPlaybookConfig({ main: [{ say: 'Hello.' }] }),
    tracing: { url: collector.url },
  });
  const expectReply = async () =>
    expect((await daemon.post('/webhook', { message: 'Hi.' })).body.response).toBe('Hello.');
  await expectReply();
  await expect.poll(() => daemon.output).toMatch(/Unauthorized.*span export failed/);

  collector.hangs = true;
  await expectReply();
  await expect.poll(() => collector.bodies.length).toBe(2);
  await expectReply();
  await daemon.stop();
  expect(daemon.process.exitCode).toBe(0);
});
