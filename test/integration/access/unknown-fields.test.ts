import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { socketEndpoints } from '../../../http/sockets.ts';
import { defineTool, openTroupe } from '../../../runtime/index.ts';
import { parse } from '../../../runtime/lib/parse.ts';
import { toInternalTool } from '../../../runtime/user-tool.ts';
import { validateCall } from '../../../runtime/work/tool.ts';
import { createTempDirectory, startDaemon, TOKEN } from '../../support/daemon.ts';
import { routeTable, requestRoute } from './fixtures.ts';

test('an unknown field is refused with the nearest valid one, and starts nothing', async () => {
  const daemon = await startDaemon();
  const spawnBatch = { action: 'spawn_batch', tasks: ['a', { task: 'b', budget: 1 }] };
  for (const [path, body, field, nearest] of [
    ['/api/runs', { task: 'x', budgetUsd: 0.01 }, 'budgetUsd', 'budget_usd'],
    ['/webhook', { mesage: 'x' }, 'mesage', 'message'],
    ['/webhook', { message: 'x', timeout: 5 }, 'timeout', 'timeout_seconds'],
    ['/webhook?mod=async', { message: 'x' }, 'mod', 'mode'],
    ['/mcp/v1/tools/call', { name: 'sessions_spawn', arguments: spawnBatch }, 'budget', 'budget_usd'],
    [
      '/api/schedules',
      { name: 's', every_seconds: 60, message: 'x', deliver: { chanel: 'c' } },
      'chanel',
      'channel',
    ],
  ]) {
    const { status, body: reply } = await daemon.post(path, body);
    expect(status, path).toBe(400);
    expect(reply.error).toContain(`unknown field "${field}" (the nearest valid one is "${nearest}")`);
  }
  expect((await daemon.get('/api/runtime/history')).rows).toEqual([]);
});

test('every route, WebSocket and tool rejects an unknown field', async () => {
  const daemon = await startDaemon();
  const refusal = { status: 400, text: expect.stringMatching(/unknown field \\"surplus/) };
  for (const route of routeTable) {
    const send = (request) => requestRoute(daemon, route, 'w1', { token: TOKEN }, request);
    expect(await send({ query: '?surplus=1' }), route.key).toMatchObject(refusal);
    // The body of POST /mcp is the protocol's. Its tools' arguments are checked below.
    if (route.method === 'GET' || route.key === 'POST /mcp') continue;
    // An event's fields are defined by its workflow.
    if (route.key === 'POST /api/runs/:id/events') continue;
    expect(await send({ body: { surplus: 1 } }), route.key).toMatchObject(refusal);
  }
  for (const path of Object.keys(socketEndpoints))
    await expect(daemon.openSocket(`${path}?surplus=1`)).rejects.toThrow('400');
  for (const { name } of (await daemon.get('/mcp/v1/tools/list')).tools) {
    const { body } = await daemon.post('/mcp/v1/tools/call', { name, arguments: { surplus: 1 } });
    expect(body.error, name).toContain('unknown field "surplus"');
  }
  const response = await fetch(`${daemon.url}/mcp`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${TOKEN}`,
      'content-type': 'application/json',
      accept: 'application/json, text/event-stream',
    },
    body: JSON.stringify({
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: { name: 'list_work', arguments: { surplus: 1 }, _meta: {} },
    }),
  });
  expect(await response.text()).toEqual(refusal.text);
});

test("nulls, MCP's _meta and a listing's limit stay accepted", async () => {
  const daemon = await startDaemon();
  const call = { name: 'memory_search', arguments: { query: 'x', other: null }, _meta: { progressToken: 1 } };
  expect((await daemon.post('/mcp/v1/tools/call', call)).body.is_error).toBe(false);
  expect((await daemon.post('/mcp/v1/tools/list', { _meta: {} })).status).toBe(200);
  for (const path of [
    '/mcp/v1/tools/list',
    '/api/mcp/servers',
    '/api/channels',
    '/api/providers',
    '/api/machines',
  ])
    await daemon.get(`${path}?limit=10`);
});

test('a null is dropped only where the schema rejects it', () => {
  const item = z.union([z.string(), z.object({ name: z.string().optional() })]);
  const schema = z.object({ items: z.array(item), free: z.record(z.string(), z.unknown()) });
  const free = { const: null };
  expect(parse(schema, { items: ['a', { name: null }], free, other: null }, 'input')).toEqual({
    items: ['a', {}],
    free,
  });
});

test('a strict copy keeps refinements, fresh defaults and open objects', () => {
  const schema = z
    .object({
      list: z.array(z.string()).default(() => []),
      open: z.looseObject({}),
      map: z.record(z.string(), z.int()),
    })
    .refine(({ map }) => map.a !== 0, 'a must not be 0');
  const input = { open: { extra: 1 }, map: { a: 1 } };
  parse(schema, input, 'input').list.push('changed');
  expect(parse(schema, input, 'input')).toEqual({ ...input, list: [] });
  expect(() => parse(schema, { ...input, map: { a: 0 } }, 'input')).toThrow('a must not be 0');
});

test("the library rejects unknown fields, and does not make a user-defined tool's schema strict", async () => {
  await expect(openTroupe({ dataDir: createTempDirectory(), config: 'troupe.toml' })).rejects.toThrow(
    '"configFile"',
  );
  const troupe = await openTroupe({ dataDir: `${createTempDirectory()}/data` });
  onTestFinished(() => troupe.close());
  await expect(troupe.run({ task: 'x', budgetUsd: 1 })).rejects.toThrow('"budget_usd"');
  await expect(troupe.kill('w1', { cascde: false })).rejects.toThrow('"cascade"');
  await expect(troupe.steer('w1', 'x', { mod: 'next' })).rejects.toThrow('"mode"');
  await expect(troupe.decide('w1', { decision: 'deny', why: 'x' })).rejects.toThrow('unknown field "why"');

  const tool = defineTool({ name: 'own', description: '', input: z.object({ a: z.int() }), run: () => '' });
  expect(
    validateCall({ tools: new Map([['own', toInternalTool(tool)]]) }, 'own', { a: 1, b: 2 }).args,
  ).toEqual({ a: 1 });
});
