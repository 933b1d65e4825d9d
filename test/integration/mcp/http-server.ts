import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node';
import { createServer as createReference } from '@modelcontextprotocol/server-everything/dist/server/index.js';
import { onTestFinished } from 'vitest';

/** Serves the reference server over Streamable HTTP on loopback. Its own launcher binds every interface. */
export async function startReferenceHttpServer(token, port = 0) {
  const sessions = new Map();
  const received = [];
  const http = createServer(async (request, response) => {
    if (request.headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end();
    const id = request.headers['mcp-session-id'];
    let transport = sessions.get(id);
    if (id && !transport) return response.writeHead(404).end();
    if (!transport) {
      transport = new NodeStreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => void sessions.set(id, transport),
      });
      await createReference().server.connect(transport);
      const { onmessage } = transport;
      transport.onmessage = (message, extra) => {
        received.push(message.method);
        onmessage(message, extra);
      };
    }
    await transport.handleRequest(request, response);
  });
  await once(http.listen(port, '127.0.0.1'), 'listening');
  const stop = () => {
    http.close();
    http.closeAllConnections();
  };
  onTestFinished(stop);
  port = http.address().port;
  return { url: `http://127.0.0.1:${port}/mcp`, port, sessions, received, stop };
}
