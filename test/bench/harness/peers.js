import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { stringify } from 'smol-toml';
import { createClient } from './client.js';
import { MissingDependencyError, BENCH, cleanEnv } from './context.js';
import { waitUntil } from './timing.js';

/** The path of a program, on PATH or in one of `directories`. */
export function findProgram(name, directories = []) {
  const path = [...process.env.PATH.split(delimiter), ...directories]
    .map((directory) => join(directory, name))
    .find(existsSync);
  if (!path) throw new MissingDependencyError(`${name} is not installed.`);
  return path;
}

function installPackages() {
  const getModifiedAt = (file) => statSync(join(BENCH, file), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (getModifiedAt('node_modules/.package-lock.json') >= getModifiedAt('package-lock.json')) return;
  console.error('Installing the peers in test/bench...');
  // Restate's server depends on Scarf, whose install script reports each installation.
  const env = { ...process.env, SCARF_ANALYTICS: 'false' };
  execFileSync('npm', ['ci', '--no-audit', '--no-fund'], { cwd: BENCH, env, stdio: ['ignore', 2, 2] });
}

async function findFreePort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Starts `peers/<name>.js` in a process of its own. */
export function startPeer(context, name, ...args) {
  installPackages();
  return context.fork(`peers/${name}.js`, ...args);
}

/** Starts a peer that serves `POST /webhook`, with the same interface as `Daemon` for load and assertions. */
export async function startJobServer(context, name, ...args) {
  const peer = await startPeer(context, name, ...args);
  return { url: await peer.call('url'), countSucceededJobs: () => peer.call('countSucceededJobs') };
}

/** Returns the port. `appendfsync` is `everysec` or `always`. */
export async function startRedis(context, appendfsync) {
  const program = findProgram('redis-server');
  const port = await findFreePort();
  const settings = {
    bind: '127.0.0.1',
    port,
    dir: context.createTempDirectory(),
    save: '',
    appendonly: 'yes',
    appendfsync,
  };
  const args = Object.entries(settings).flatMap(([name, value]) => [`--${name}`, `${value}`]);
  await context.start(program, args).waitForOutput(/Ready to accept connections/);
  return port;
}

/** Returns the server's URL. */
export async function startPostgres(context) {
  // Debian keeps the server's programs off PATH.
  const debian = '/usr/lib/postgresql';
  const directories = existsSync(debian)
    ? readdirSync(debian).map((major) => join(debian, major, 'bin'))
    : [];
  const [postgres, initdb] = ['postgres', 'initdb'].map((name) => findProgram(name, directories));

  const cwd = context.createTempDirectory();
  // PostgreSQL refuses to run as root.
  const user = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : undefined;
  if (user) chownSync(cwd, user.uid, user.gid);
  const options = { cwd, ...user };
  const init = ['-D', cwd, '-U', 'bench', '--auth=trust', '--locale=C', '--encoding=UTF8', '--no-sync'];
  execFileSync(initdb, init, { ...options, env: cleanEnv, stdio: 'pipe' });

  const port = await findFreePort();
  const args = ['-D', cwd, '-h', '127.0.0.1', '-p', `${port}`, '-k', '', '-c', 'shared_buffers=512MB'];
  await context
    .start(postgres, args, { ...options, stopSignal: 'SIGINT' })
    .waitForOutput(/ready to accept connections/);
  return `postgresql://bench@127.0.0.1:${port}`;
}

/** Starts Restate's server and the service in `peers/restate-xstate.js`. Returns a client of the ingress. */
export async function startRestate(context) {
  const service = await startPeer(context, 'restate-xstate');
  const program = findProgram('restate-server', [
    join(BENCH, `node_modules/@restatedev/restate-server-${process.platform}-${process.arch}/bin`),
  ]);
  const ports = await Promise.all(Array.from({ length: 3 }, findFreePort));
  const [fabric, admin, ingress] = ports.map((port) => `127.0.0.1:${port}`);
  const directory = context.createTempDirectory();
  const configFile = join(directory, 'restate.toml');
  const config = {
    'base-dir': directory,
    'disable-telemetry': true,
    'listen-mode': 'tcp',
    'bind-ip': '127.0.0.1',
    'bind-address': fabric,
    'advertised-host': '127.0.0.1',
    'advertised-address': `http://${fabric}`,
    'log-filter': 'warn',
    admin: { 'bind-address': admin, 'disable-web-ui': true },
    ingress: { 'bind-address': ingress },
    'log-server': { 'rocksdb-disable-wal-fsync': false },
  };
  writeFileSync(configFile, stringify(config));
  context.start(program, ['--config-file', configFile], { cwd: directory, stopSignal: 'SIGKILL' });

  const uri = await service.call('url');
  const url = `http://${ingress}`;
  const [adminClient, client] = [createClient({ url: `http://${admin}` }), createClient({ url })];
  const waitUntilAccepted = (description, send) =>
    waitUntil(description, () => send().catch(() => false), 200);
  await waitUntilAccepted('Restate to register the service', () => adminClient.post('/deployments', { uri }));
  await waitUntilAccepted("Restate's ingress", () => client.post('/counter/probe/create'));
  return { url, ...client };
}
