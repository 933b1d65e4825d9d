import { once } from 'node:events';
import { createServer } from 'node:http2';
import { createEndpointHandler } from '@restatedev/restate-sdk';
import { xstate } from '@restatedev/xstate';
import { fromPromise } from '@restatedev/xstate/promise';
import { serveRpc } from '../harness/rpc.js';
import { createMachines } from '../harness/workflow-machines.js';

const services = Object.entries(createMachines(fromPromise)).map(([name, machine]) => xstate(name, machine));
// By default the SDK prints two lines for each invocation.
const server = createServer(createEndpointHandler({ services, logger() {} })).listen(0, '127.0.0.1');
await once(server, 'listening');
serveRpc({ url: () => `http://127.0.0.1:${server.address().port}` });
