import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { stringify } from 'smol-toml';
import { onTestFinished } from 'vitest';
import { cleanEnv, Daemon, waitUntil, forceStop, MAIN, createTempDirectory } from './daemon.ts';
import { requireProgram } from './programs.ts';

/** A process that a test can stop, freeze and start again. It is stopped when the test ends. */
class TestProcess {
  output = '';
  process;

  constructor() {
    onTestFinished(() => this.stop());
  }

  async launch(command, args, env, readyText) {
    const child = (this.process = spawn(command, args, { env: { ...cleanEnv, ...env } }));
    this.output = '';
    await new Promise((resolveReady, reject) => {
      for (const stream of [child.stdout, child.stderr]) {
        stream
          .setEncoding('utf8')
          .on('data', (text) => (this.output += text).includes(readyText) && resolveReady());
      }
      child.once('close', () => reject(new Error(`The process exited: ${this.output}`)));
    });
    return this;
  }

  freeze() {
    this.process.kill('SIGSTOP');
  }

  unfreeze() {
    this.process.kill('SIGCONT');
  }

  async stop(signal = 'SIGTERM') {
    const child = this.process;
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    forceStop(child, signal);
    this.unfreeze();
    await once(child, 'exit');
  }
}

class NatsServer extends TestProcess {
  port = -1;

  constructor(path, flags) {
    const store = createTempDirectory();
    super();
    Object.assign(this, { path, flags, store });
  }

  /** A restart reuses the previous port. */
  async start() {
    const args = ['-a', '127.0.0.1', '-p', `${this.port}`, '-sd', this.store, ...this.flags];
    await this.launch(this.path, args, {}, 'Server is ready');
    this.port = Number(/client connections on \S+:(\d+)/.exec(this.output)[1]);
    this.url = `nats://127.0.0.1:${this.port}`;
    return this;
  }
}

/** A real `troupe node`, with its own data directory and, unless `config` sets one, its own workspace. */
export class TestNode extends TestProcess {
  constructor(url, name, { config = {}, env = {}, labels = {}, slots = 8, hasWorkspaceKey = true } = {}) {
    const root = createTempDirectory();
    super();
    const workspace = resolve(root, hasWorkspaceKey ? (config.workspace ?? 'workspace') : 'data-workspace');
    Object.assign(this, { name, env, workspace, dataDir: join(root, 'data') });
    const file = join(root, 'troupe.toml');
    mkdirSync(workspace, { recursive: true });
    writeFileSync(file, stringify({ ...config, ...(hasWorkspaceKey && { workspace }) }));
    this.args = [
      ...['node', '--nats', url, '--name', name, '--slots', `${slots}`],
      ...['--data-dir', this.dataDir, '--config', file],
      ...Object.entries(labels).flatMap(([key, value]) => ['--label', `${key}=${value}`]),
    ];
  }

  start() {
    return this.launch(process.execPath, [MAIN, ...this.args], this.env, 'has joined');
  }
}

/** A daemon that is always started with `--nats`. */
class FleetDaemon extends Daemon {
  start(...flags) {
    return super.start('--nats', this.nats.url, ...flags);
  }

  /** Waits until a node is listed in this state, and returns its row. */
  node(name, state) {
    return waitUntil(async () =>
      (await this.get('/api/nodes')).nodes.find((node) => node.name === name && node.state === state),
    );
  }

  /** Starts a node with the daemon's providers and keys, and waits until it is ready. */
  async addNode(name, { config, lease = 30, ...options } = {}) {
    const { providers = {}, nats } = this.config;
    config = { providers, nats: { ...nats, lease_seconds: lease }, ...config };
    const node = await new TestNode(this.nats.url, name, { env: this.env, ...options, config }).start();
    await this.node(name, 'ready');
    return node;
  }
}

/** Call it once, at the top of a test file. Every server that it starts listens on loopback only. */
export function useNats() {
  const path = requireProgram('nats-server');
  const startNats = (flags = ['-js']) => new NatsServer(path, flags).start();

  /** Like `startDaemon`, with a NATS server: `daemon.nats`. */
  async function startFleet(config = {}, { nats = undefined, ...options } = {}) {
    nats ??= await startNats();
    return Object.assign(new FleetDaemon(options), { nats, config }).configure(config).start();
  }
  return { startNats, startFleet };
}
