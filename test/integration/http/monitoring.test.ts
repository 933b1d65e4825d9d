import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Validator } from '@seriousme/openapi-schema-validator';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { expect, onTestFinished, test } from 'vitest';
import {
  createToolStep,
  Daemon,
  createPlaybookConfig,
  startDaemon,
  TOKEN,
  runTroupe,
} from '../../support/daemon.ts';
import { startModelServer } from '../../support/model-server.ts';
import { routeTable, requestRoute } from '../access/fixtures.ts';

const operator = { token: TOKEN };
const config = createPlaybookConfig(
  {
    main: [{ say: 'ok', usage: { input_tokens: 7, output_tokens: 5 } }],
    asks: [createToolStep('shell', { command: 'true' })],
  },
  { approval: 'ask' },
);
const createKeylessConfig = (base_url) => ({
  providers: {
    local: { kind: 'openai-compatible', base_url, api_key_env: 'NO_SUCH_KEY' },
  },
  agents: { main: { model: 'local/small' } },
});

test('the first scrape includes all counts since start-up, with bounded label cardinality', async () => {
  const daemon = await startDaemon(config);
  for (const message of ['a', 'b']) await daemon.post('/webhook', { message });
  await daemon.startRun('wait', { agent: 'asks' });
  await daemon.waitForRow({ kind: 'tool_call', parked_on: 'approval' });
  for (const path of ['/api/jobs/odd-1', '/api/jobs/odd-2', '/odd-3']) await daemon.request('GET', path);

  const scrape = () => requestRoute(daemon, { method: 'GET', path: '/metrics' }, '', operator);
  const { type, text } = await scrape();
  expect(type).toBe('text/plain; version=0.0.4; charset=utf-8');
  const samples = text.split('\n').filter((line) => /^[^#]/.test(line));
  const jobs = 'troupe_jobs_total{kind="webhook",status="succeeded"} 2';
  expect(samples).toEqual(
    expect.arrayContaining([
      jobs,
      'troupe_model_tokens_total{model="playbook/main",type="input"} 14',
      'troupe_http_requests_total{route="GET /api/jobs/:id",status="404"} 2',
      'troupe_http_requests_total{route="other",status="404"} 1',
      'troupe_work_parked{reason="backoff"} 0',
      expect.stringMatching(/^troupe_work_parked{reason="approval"} [12]$/),
    ]),
  );
  expect(samples.filter((line) => !/^troupe_\w+({.*})? [\d.e-]+$/.test(line) || /odd/.test(line))).toEqual(
    [],
  );
  expect((await scrape()).text).toContain(`${jobs}\n`);
});

test('the OpenAPI document is valid, covers every route, and matches real replies', async () => {
  const daemon = await startDaemon(config);
  const document = await daemon.get('/api/openapi.json');
  expect(await new Validator().validate(structuredClone(document))).toEqual({ valid: true });
  const getOperation = ({ method, path }) =>
    document.paths[path.replace(/:(\w+)/g, '{$1}')][method.toLowerCase()];
  expect(new Set(routeTable.map((route) => getOperation(route).operationId)).size).toBe(routeTable.length);

  const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(document, 'api');
  const matchesSchema = ({ content }, value) =>
    ajv.validate(`api${content['application/json'].schema.$ref}`, value);
  const described = new Set();
  async function checkRoute(route, id, options = {}) {
    const { status, type, text } = await requestRoute(daemon, route, id, operator, options);
    if (!type?.startsWith('application/json') || route.path === '/mcp') return;
    const { responses, requestBody } = getOperation(route);
    const reply = JSON.parse(text);
    const response = status >= 400 ? document.components.responses.Error : responses[status];
    expect(matchesSchema(response, reply) || ajv.errors, `${route.key} ${status}`).toBe(true);
    if (options.body) expect(matchesSchema(requestBody, options.body), route.key).toBe(status < 400);
    if (status < 400) described.add(route.key);
    return reply;
  }
  const post = (path, body, id = '', query = '') =>
    checkRoute(
      routeTable.find(({ key }) => key === `POST ${path}`),
      id,
      { body, query },
    );

  await post('/webhook', { message: 7 });
  await post('/webhook', { message: 'hi' });
  const { job_id } = await post('/webhook', { message: 'hi' }, '', '?mode=async');
  const { session_id } = await post('/api/sessions', {});
  await post('/api/sessions/:id/message', { message: 'hi' }, session_id);
  const { work_id } = await post('/api/runs', { task: 'wait', agent: 'asks' });
  await daemon.waitForRow({ kind: 'tool_call', parked_on: 'approval' });
  const steer = { message: 'hi', mode: 'next' };
  const { delivery_id } = await post('/api/runtime/tasks/:id/message', steer, work_id);
  await post('/api/schedules', { name: 'daily', every_seconds: 86_400, message: 'hi' });
  await post('/api/tokens', { name: 'ci', role: 'client', agents: ['main'] });
  const ids = [job_id, session_id, work_id, delivery_id, 'daily', '1'];
  for (const route of routeTable.filter(({ method }) => method === 'GET'))
    for (const id of route.path.includes(':') ? ids : ['']) await checkRoute(route, id);
  await post('/api/runtime/tasks/:id/kill', undefined, work_id);
  expect(described.size).toBeGreaterThan(40);
});

async function runDoctor(daemon, flags = ['--config', daemon.configFile], env = {}) {
  const { code, stdout } = await runTroupe(['doctor', '--json', '--data-dir', daemon.dataDir, ...flags], env);
  const { findings } = JSON.parse(stdout);
  for (const { status, fix } of findings) expect(Boolean(fix)).toBe(status !== 'ok');
  const listChecks = (status) =>
    findings.filter((finding) => finding.status === status).map(({ check }) => check);
  return { code, failed: listChecks('fail'), warned: listChecks('warn'), stdout };
}

test("doctor passes a valid installation, stopped or running, and checks a running daemon's environment", async () => {
  const model = await startModelServer({ protocol: 'openai', reply: () => ({}) });
  onTestFinished(() => model.close());
  const daemon = new Daemon().configure(createKeylessConfig(model.url));
  const key = { NO_SUCH_KEY: 'set' };
  expect(await runDoctor(daemon, undefined, key)).toMatchObject({
    code: 0,
    warned: expect.arrayContaining(['daemon']),
  });
  expect(await runDoctor(daemon)).toMatchObject({ code: 1, failed: ['keys'] });

  await daemon.start();
  expect(await daemon.get('/api/status')).toMatchObject({
    status: 'degraded',
    problems: [{ problem: 'NO_SUCH_KEY is not set, and local/small needs it.' }],
    dependencies: [{ kind: 'model', name: 'local/small', state: 'unknown' }],
    pid: daemon.process.pid,
  });
  expect(await runDoctor(daemon, [], key)).toMatchObject({ code: 1, failed: ['daemon'] });
  await daemon.stop();
  expect((await daemon.runCli('doctor')).stdout).toMatch(/fail +daemon .* does not answer\.\n +Fix: /);
  daemon.env = key;
  await daemon.start();
  expect(await runDoctor(daemon, [])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(daemon.configFile),
  });
});

test('doctor reports all problems in one run, and modifies nothing', async () => {
  const daemon = new Daemon().configure({ agents: { main: { model: 'playbook/echo', sandbox: true } } });
  const database = join(daemon.dataDir, 'troupe.db');
  mkdirSync(daemon.dataDir);
  writeFileSync(database, 'not a database');
  chmodSync(database, 0o644);
  const report = await runDoctor(daemon, undefined, { PATH: daemon.workspace });
  expect(report).toMatchObject({ code: 1, failed: ['permissions', 'database', 'bubblewrap'] });
  expect(report.warned).toContain('git');
  expect(report.stdout).toContain('"fix":"Restore a backup');
  expect(readFileSync(database, 'utf8')).toBe('not a database');

  daemon.configure({ limits: { max_depth: 'deep' } });
  expect((await runDoctor(daemon)).stdout).toMatch(/troupe\.toml:\d+: limits\.max_depth must be/);
});
