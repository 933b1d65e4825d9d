// The load generator shares the cores with the server, so it writes prebuilt bytes to raw sockets.
import { connect } from 'node:net';

const MESSAGE = 'Hello from the benchmark';

/** A POST to `server` whose response must be a 200 that contains `expected`. */
export function createRequest(server, path, { body, expected, headers = [] }) {
  const json = JSON.stringify(body);
  const head = [
    `POST ${path} HTTP/1.1`,
    `Host: ${new URL(server.url).host}`,
    `Authorization: Bearer ${server.token ?? 'none'}`,
    'Content-Type: application/json',
    `Content-Length: ${json.length}`,
    ...headers,
  ];
  return { bytes: Buffer.from(`${head.join('\r\n')}\r\n\r\n${json}`), expected };
}

/** Repeats an operation on one connection, with one request in flight, while `shouldContinue()` is true. */
function runConnection(url, getRequests, shouldContinue, latencies) {
  return new Promise((resolve, reject) => {
    const socket = connect({ host: url.hostname, port: url.port, noDelay: true });
    let received, requests, index, startedAt;
    const sendRequest = () => {
      received = '';
      socket.write(requests[index].bytes);
    };
    const startOperation = () => {
      if (!shouldContinue()) return void socket.end(resolve);
      [requests, index, startedAt] = [getRequests(), 0, performance.now()];
      sendRequest();
    };
    socket.on('connect', startOperation).on('error', reject);
    socket.on('close', () => reject(new Error(`${url.origin} closed a connection: ${received}`)));
    socket.on('data', (chunk) => {
      received += chunk.latin1Slice();
      const bodyAt = received.indexOf('\r\n\r\n') + 4;
      if (bodyAt < 4 || received.length - bodyAt < /content-length: (\d+)/i.exec(received)?.[1]) return;
      if (!received.startsWith('HTTP/1.1 200') || !received.includes(requests[index].expected, bodyAt))
        return void socket.destroy(new Error(`${url.origin} sent an unexpected response: ${received}`));
      if (++index < requests.length) return sendRequest();
      latencies.push(performance.now() - startedAt);
      startOperation();
    });
  });
}

/**
 * Repeats an operation for `seconds`, or while `shouldContinue()`. `getRequests(connectionIndex)` returns the
 * requests of one operation. Adds the operation count to `server.responseCount`, to compare with its store.
 */
export async function runLoad(server, { connections, seconds, shouldContinue }, getRequests) {
  const url = new URL(server.url);
  const latencies = [];
  const start = performance.now();
  shouldContinue ??= () => performance.now() - start < seconds * 1000;
  await Promise.all(
    Array.from({ length: connections }, (_, index) =>
      runConnection(url, () => getRequests(index), shouldContinue, latencies),
    ),
  );
  server.responseCount = (server.responseCount ?? 0) + latencies.length;
  return { perSecond: (latencies.length * 1000) / (performance.now() - start), latencies };
}

/** Posts synchronous jobs to `server.url`. */
export function postJobs(server, { agent, expected = MESSAGE, ...load }) {
  const requests = [createRequest(server, '/webhook', { body: { message: MESSAGE, agent }, expected })];
  return runLoad(server, load, () => requests);
}

/** Posts exactly `count` jobs. */
export const fillWithJobs = (server, count) =>
  postJobs(server, { connections: 64, shouldContinue: () => count-- > 0 });
