import { expect, test } from 'vitest';
import { ROLES } from '../../../http/route.ts';
import { socketEndpoints } from '../../../http/sockets.ts';
import { createToolStep, waitUntil, createPlaybookConfig, startDaemon } from '../../support/daemon.ts';
import { toBearerHeaders, issueToken, routeTable, requestRoute } from './fixtures.ts';

const config = createPlaybookConfig(
  {
    busy: [
      createToolStep('sessions_spawn', {
        action: 'spawn_batch',
        tasks: [{ task: '{{message}}', agent: 'slow' }],
      }),
      createToolStep('shell', { command: 'echo {{message}}' }),
    ],
    slow: [{ wait_seconds: 600 }],
    broken: [{ fail: '{{message}}' }],
    parrot: [{ say: '{{message}}' }],
  },
  { approval: 'ask' },
);
const agents = Object.keys(config.agents);
const listRouteKeys = (...access) =>
  routeTable.filter((route) => access.includes(route.access)).map(({ key }) => key);

test('every route and WebSocket allows exactly the roles that it declares', async () => {
  const daemon = await startDaemon(config);
  const callers = {
    anonymous: {},
    unknown: { token: 'troupe_unknown' },
    revoked: await issueToken(daemon, 'gone', 'operator'),
    client: await issueToken(daemon, 'c', 'client', { agents }),
    viewer: await issueToken(daemon, 'v', 'viewer'),
    operator: await issueToken(daemon, 'o', 'operator'),
  };
  await daemon.post('/api/tokens/gone/revoke');

  for (const [role, credentials] of Object.entries(callers)) {
    const isKnown = ROLES.read.includes(role);
    const [actual, expected] = [{}, {}];
    for (const route of routeTable) {
      const { status } = await requestRoute(daemon, route, 'w999999', credentials);
      const roles = ROLES[route.access];
      actual[route.key] = [401, 403, 500].includes(status) ? status : 'admitted';
      expected[route.key] = !roles || roles.includes(role) ? 'admitted' : isKnown ? 403 : 401;
    }
    for (const path of Object.keys(socketEndpoints)) {
      actual[path] = await daemon.openSocket(path, toBearerHeaders(credentials)).then(
        () => 'admitted',
        ({ message }) => message,
      );
      expected[path] = isKnown ? 'admitted' : 'Unexpected server response: 401';
    }
    expect(actual, role).toEqual(expected);
  }
});

test('two routes are public, viewer routes are read-only, and approvals require an operator', () => {
  expect(listRouteKeys('public').sort()).toEqual(['GET /health', 'GET /signin']);
  expect(
    listRouteKeys('read', 'oversee')
      .filter((key) => !key.startsWith('GET '))
      .sort(),
  ).toEqual([
    'DELETE /mcp',
    'POST /api/console/links',
    'POST /api/console/signout',
    'POST /mcp',
    'POST /mcp/v1/tools/list',
  ]);
  expect(listRouteKeys('operate')).toEqual(
    expect.arrayContaining([
      'POST /api/approvals/:id',
      'POST /api/runtime/tasks/:id/top-up',
      'POST /api/schedules',
      'POST /api/tokens',
    ]),
  );
});

/** Creates one resource of each kind that a client can own, each containing `marker`. */
async function populate(daemon, credentials, marker) {
  const post = async (path, body) => (await daemon.post(path, body, credentials)).body;
  const run = await post('/api/runs', { task: marker, agent: 'slow' });
  await post(`/api/runtime/tasks/${run.work_id}/message`, { message: marker });
  await post('/webhook', { message: marker, agent: 'broken' });
  await post('/mcp/v1/tools/call', { name: 'memory_store', arguments: { content: marker } });
  const { session_id } = await post('/api/sessions', { agent: 'parrot' });
  await post(`/api/sessions/${session_id}/message`, { message: marker });
  await post('/webhook?mode=async', { message: marker, agent: 'busy' });
  await waitUntil(async () => (await daemon.get('/api/approvals', credentials)).total);

  const { rows } = await daemon.get('/api/runtime/search', credentials);
  const { deliveries } = await daemon.get('/api/deliveries', credentials);
  const messages = await daemon.get(`/api/sessions/${session_id}/messages`, credentials);
  const refs = [...rows, ...deliveries].flatMap((one) => one.run_id ?? one.batch_id ?? one.delivery_id ?? []);
  return { ids: [session_id, ...refs, ...rows.map(({ id }) => id)], message: `${messages[0].id}` };
}

test("no route or WebSocket lets a client read or modify another client's work", async () => {
  const daemon = await startDaemon(config);
  const [one, two] = [
    await issueToken(daemon, 'one', 'client', { agents }),
    await issueToken(daemon, 'two', 'client', { agents }),
  ];
  const openSockets = (paths) =>
    Promise.all(paths.map((path) => daemon.openSocket(path, toBearerHeaders(two))));
  const early = await openSockets(Object.keys(socketEndpoints));
  const firstClientWork = await populate(daemon, one, 'aardvark');
  const secrets = [...firstClientWork.ids, 'aardvark', 'token:one'];
  const findLeaks = (text, requested = '') =>
    secrets.filter((secret) => secret !== requested && new RegExp(`\\b${secret}\\b`).test(text));
  const late = await openSockets(['/api/feed?after=0', '/api/inspect']);
  const listStates = async () =>
    (await daemon.get('/api/runtime/tasks', one)).running.map((row) => [row.id, row.state]);
  const before = await listStates();

  // Positive control: `findLeaks` detects the marker in the owner's own results.
  expect(findLeaks(JSON.stringify(await daemon.get('/api/runtime/search', one)))).toContain('aardvark');
  // Send only declared fields, or validation would reject the request before the ownership check.
  const pickDeclared = (schema, fields) =>
    Object.fromEntries(Object.entries(fields).filter(([name]) => schema?.shape && name in schema.shape));
  for (const route of routeTable.filter(({ access }) => ROLES[access]?.includes('client'))) {
    const byId = route.path.includes(':');
    const body = pickDeclared(route.body, { message: 'hello', content: 'hello' });
    const filters = pickDeclared(route.query, { history: 'true', q: 'aardvark', owner: 'token:one' });
    const queries = byId ? [''] : ['', `?${new URLSearchParams(filters)}`];
    for (const id of byId ? [...firstClientWork.ids, firstClientWork.message, '1'] : ['']) {
      for (const query of queries) {
        const { status, text } = await requestRoute(daemon, route, id, two, {
          query,
          body: byId ? body : {},
        });
        expect(findLeaks(text, query ? 'aardvark' : id), `${route.key} ${id}${query}`).toEqual([]);
        expect(text, route.key).not.toContain('unknown field');
        if (query) expect(text, route.key).not.toMatch(/"(content|preview|name)":"[^"]*aardvark/);
        if (byId && text !== '{"rows":[]}') expect(status, `${route.key} ${id}`).toBeGreaterThanOrEqual(400);
      }
    }
  }
  for (const id of firstClientWork.ids.filter((id) => /^w\d+$/.test(id))) {
    for (const path of Object.keys(socketEndpoints))
      await expect(daemon.openSocket(`${path}?work=${id}`, toBearerHeaders(two))).rejects.toThrow('404');
    for (const action of ['history', 'steer', 'kill', 'join']) {
      const call = { name: 'sessions_spawn', arguments: { action, run_id: id, batch_id: id, message: 'hi' } };
      const response = (await daemon.post('/mcp/v1/tools/call', call, two)).body;
      expect(response.content[0].text).toMatch(/^There is no/);
    }
  }
  expect(await listStates()).toEqual(before);

  const { work_id } = (await daemon.post('/api/runs', { task: 'mine', agent: 'slow' }, two)).body;
  for (const socket of [...early, ...late]) {
    await expect.poll(() => JSON.stringify(socket.messages)).toContain(`"${work_id}"`);
    // The second client's own requests contained the first client's w numbers, but no other secret.
    const text = JSON.stringify(socket.messages);
    expect(findLeaks(text).filter((id) => !/^w\d+$/.test(id) || text.includes(`":"${id}"`))).toEqual([]);
  }
});
