import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { expect, test } from 'vitest';
import { toProviderSchema } from '../../../runtime/extensions/mcp/schema.ts';
import { waitUntil, createTempDirectory, startDaemon } from '../../support/daemon.ts';
import { requestTool, startModelDaemon } from '../../support/model-daemon.ts';
import { callTool, getServer } from './fixtures.ts';

const STRING = { type: 'string' };
const createNodeServer = (...args) => ({ command: process.execPath, args });

function createListingServer(tools) {
  const file = join(createTempDirectory(), 'tools.json');
  writeFileSync(file, JSON.stringify(tools));
  return createNodeServer(join(import.meta.dirname, 'listing-server.js'), file);
}

const listSchemas = async (daemon) =>
  Object.fromEntries(
    (await daemon.get('/mcp/v1/tools/list')).tools.flatMap(({ server, name, inputSchema }) =>
      server ? [[name, inputSchema]] : [],
    ),
  );

test('a malformed tool is repaired, or omitted with a reason and without affecting the others', async () => {
  const api = createListingServer([
    {
      name: 'union',
      inputSchema: { anyOf: [{ properties: { id: STRING } }, { properties: { url: STRING } }] },
    },
    { name: 'nulls', description: null, inputSchema: { type: 'object', properties: [], required: null } },
    { name: 'bare', outputSchema: { type: 'nonsense' } },
    { name: 'scalar', inputSchema: STRING },
    { name: 'typo', inputSchema: { type: 'object', properties: { count: { type: 'int' } } } },
    { name: 'bare' },
    null,
    { name: 'task', execution: { taskSupport: 'required' } },
  ]);
  const daemon = await startDaemon({ mcp: { api } });
  expect(await listSchemas(daemon)).toEqual({
    api__union: { type: 'object', properties: { id: STRING, url: STRING } },
    api__nulls: { type: 'object', properties: {} },
    api__bare: { type: 'object', properties: {} },
  });
  expect(await getServer(daemon, 'api')).toMatchObject({
    state: 'connected',
    omitted_tools: [
      { name: 'scalar', reason: 'inputSchema.type must be "object", and is "string".' },
      { name: 'typo', reason: expect.stringContaining('inputSchema/properties/count/type') },
      { name: 'bare', reason: 'An earlier tool has the same name.' },
      { name: 'tools[6]', reason: expect.stringContaining('name') },
      { name: 'task', reason: expect.stringContaining('MCP tasks') },
    ],
  });
  expect(await callTool(daemon, 'api__bare', { a: 1 })).toEqual({ text: '{"a":1}', isError: false });
});

test('references survive the flattening of a union, and a dangling one accepts any value', () => {
  const { schema } = toProviderSchema({
    oneOf: [
      { $ref: '#/definitions/ById' },
      {
        anyOf: [
          {
            properties: { $tree: { type: 'array', items: { $ref: '#/oneOf/1/anyOf/0/properties/%24tree' } } },
          },
        ],
      },
    ],
    definitions: {
      ById: {
        properties: { id: { $ref: '#/definitions/Id' }, extra: { $ref: '#/nowhere' } },
        allOf: [{ $ref: '#' }],
      },
      Id: { type: 'integer' },
    },
  });
  const [, , treeKey] = Object.keys(schema.properties);
  const validate = new Ajv2020().compile(schema);
  expect(validate({ id: 1, extra: 'any', [treeKey]: [[], [[]]] })).toBe(true);
  expect(validate({ id: 'one' })).toBe(false);
  expect(validate({ [treeKey]: [[1]] })).toBe(false);
});

test('a model sees legal property keys, and the approval and the server get the original ones', async () => {
  const order = { type: 'array', items: { type: 'object', properties: { '@by': STRING } } };
  const properties = { $filter: STRING, _filter: STRING, ['k'.repeat(70)]: STRING, order };
  const api = createListingServer([{ name: 'find', inputSchema: { properties, required: ['$filter'] } }]);
  const { daemon } = await startModelDaemon(
    ({ step, last, body }) => {
      if (step > 0) return { text: last.text };
      const schema = body.tools[0].input_schema;
      const keys = [
        ...Object.keys(schema.properties),
        ...Object.keys(schema.properties.order.items.properties),
      ];
      for (const key of keys) expect(key).toMatch(/^[\w.-]{1,64}$/);
      const [filter, , long, , by] = keys;
      expect(schema.required).toEqual([filter]);
      return requestTool('api__find', { [filter]: 'a', _filter: 'b', [long]: 'c', order: [{ [by]: 'd' }] });
    },
    { protocol: 'anthropic', agent: { approval: 'ask', tools: ['api__*'] }, config: { mcp: { api } } },
  );
  const expected = JSON.stringify({
    $filter: 'a',
    _filter: 'b',
    ['k'.repeat(70)]: 'c',
    order: [{ '@by': 'd' }],
  });
  const { run_id } = await daemon.startRun('Find it');
  const approval = await waitUntil(async () => (await daemon.get('/api/approvals')).approvals[0]);
  expect(approval.subject).toBe(expected);
  await daemon.post(`/api/approvals/${approval.id}`, { decision: 'approve' });
  expect((await daemon.waitForEnd(run_id)).result).toBe(expected);
});

test('a result contains its text and its structured content without duplication', async () => {
  const daemon = await startDaemon({ mcp: { api: createListingServer([{ name: 'query' }]) } });
  for (const [text, structuredContent, expected] of [
    ['2 rows', { rows: [1, 2] }, '2 rows\n{"rows":[1,2]}'],
    ['{ "rows": [1, 2] }', { rows: [1, 2] }, '{ "rows": [1, 2] }'],
    ['file text', { content: 'file text' }, 'file text'],
  ]) {
    const result = { content: [{ type: 'text', text }], structuredContent };
    expect((await callTool(daemon, 'api__query', { result })).text).toBe(expected);
  }
});

test('a stdio server that supports only revision 2026-07-28 connects', async () => {
  const modern = createNodeServer(join(import.meta.dirname, 'modern-server.js'));
  const daemon = await startDaemon({ mcp: { modern } });
  await expect.poll(() => getServer(daemon, 'modern')).toMatchObject({ state: 'connected' });
  expect((await callTool(daemon, 'modern__greet')).text).toBe('Hello.');
});

test("a server's stderr is shown, without secrets, while its handshake is pending and when that fails", async () => {
  const createServer = (onRequest) => ({
    ...createNodeServer(
      '-e',
      `console.error('Log in as', process.env.KEY); process.stdin.on('data', ${onRequest})`,
    ),
    secrets_env: ['KEY'],
  });
  const mcp = {
    waiting: createServer('() => {}'),
    rejecting: createServer(`(line) => console.log(JSON.stringify(
      { jsonrpc: '2.0', id: JSON.parse(line).id, error: { code: -32603, message: 'No session.' } }))`),
  };
  const daemon = await startDaemon({ mcp }, { env: { KEY: 'a-secret-value' } });
  expect(await getServer(daemon, 'waiting')).toMatchObject({
    state: 'connecting',
    stderr: 'Log in as [KEY]',
  });
  expect(daemon.output).toMatch(/Log in as \[KEY].*still connecting/);
  await expect
    .poll(() => getServer(daemon, 'rejecting'))
    .toMatchObject({ error: 'No session. Log in as [KEY]' });
});
