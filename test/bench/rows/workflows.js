import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { BENCH } from '../harness/context.js';
import { Daemon } from '../harness/daemon.js';
import { createRequest, runLoad } from '../harness/load.js';
import { startRestate } from '../harness/peers.js';
import { assertCount, median, sampleAlternately } from '../harness/timing.js';
import { STEP_COUNT } from '../harness/workflow-machines.js';

const CONNECTIONS = 64;
const EVENT = { type: 'increment' };
const FINAL_OUTPUT = `"output":{"stepCount":${STEP_COUNT}}`;

const createTroupeDriver = (server) => ({
  server,
  async createCounter() {
    const path = `/api/runs/${(await server.post('/api/runs', { workflow: 'counter' })).run_id}`;
    return {
      requests: [createRequest(server, `${path}/events`, { body: EVENT, expected: '"processed"' })],
      getCount: async () => (await server.get(path)).snapshot.context.count,
    };
  },
  getStepRequests: () => [
    createRequest(server, '/api/runs', {
      body: { workflow: 'steps' },
      headers: ['Prefer: wait=60'],
      expected: FINAL_OUTPUT,
    }),
  ],
});

const createRestateDriver = (server) => ({
  server,
  async createCounter() {
    const path = `/counter/${randomUUID()}`;
    await server.post(`${path}/create`);
    return {
      requests: [createRequest(server, `${path}/send`, { body: { event: EVENT }, expected: '"count"' })],
      getCount: async () => (await server.post(`${path}/snapshot`)).context.count,
    };
  },
  getStepRequests() {
    const path = `/steps/${randomUUID()}`;
    return [
      createRequest(server, `${path}/create`, { body: {}, expected: '"first"' }),
      createRequest(server, `${path}/waitFor`, { body: { condition: 'done' }, expected: FINAL_OUTPUT }),
    ];
  },
});

export async function measure(context) {
  const peer = createRestateDriver(await startRestate(context));
  const daemon = await new Daemon(context).start('--app', join(BENCH, 'harness/workflow-app.js'));
  const troupe = createTroupeDriver(daemon);
  const seconds = context.selectSize(3, 0.2);
  const compare = (sample) =>
    sampleAlternately(context.selectSize(5, 1), { troupe: () => sample(troupe), peer: () => sample(peer) });

  /** Sends events to a new machine for each connection, and checks that each was counted once. */
  async function sendEvents(driver, connections) {
    const counters = await Promise.all(Array.from({ length: connections }, driver.createCounter));
    const result = await runLoad(
      driver.server,
      { connections, seconds },
      (index) => counters[index].requests,
    );
    const counts = await Promise.all(counters.map(({ getCount }) => getCount()));
    const eventCount = counts.reduce((sum, count) => sum + count);
    assertCount('counted events', eventCount, result.latencies.length);
    return result;
  }
  const runSteps = ({ server, getStepRequests }) =>
    runLoad(server, { connections: CONNECTIONS, seconds }, getStepRequests);

  return [
    {
      work: `Acknowledged events, ${CONNECTIONS} machines at once`,
      unit: 'events/s',
      ...(await compare(async (driver) => (await sendEvents(driver, CONNECTIONS)).perSecond)),
      goal: { faster: 8 },
    },
    {
      work: 'One event alone, p50',
      unit: 'ms',
      ...(await compare(async (driver) => median((await sendEvents(driver, 1)).latencies))),
      goal: { faster: 8 },
    },
    {
      work: `Workflows of three promise steps, ${CONNECTIONS} at once`,
      unit: 'runs/s',
      ...(await compare(async (driver) => (await runSteps(driver)).perSecond)),
      goal: { faster: 15 },
    },
  ].map((line) => ({ ...line, peerName: 'Restate with XState' }));
}
