import { execFile } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { stringify } from 'smol-toml';
import { createClient } from './client.js';
import { BENCH, cleanEnv } from './context.js';

const MAIN = join(BENCH, '../../dist/cli/main.js');
const TOKEN = 'bench-token';

/** Adds the agents `echo`, which replies immediately, and `wait`, which blocks until it is killed. */
const withAgents = ({ agents, playbooks, limits, ...config }) => ({
  default_agent: 'echo',
  ...config,
  limits: { shutdown_grace_seconds: 0, ...limits },
  agents: { echo: { model: 'playbook/echo' }, wait: { model: 'playbook/wait' }, ...agents },
  playbooks: { wait: { steps: [{ wait_seconds: 86_400, say: 'Done.' }] }, ...playbooks },
});

/** Config for one agent for each playbook, under its name. */
export function createPlaybookConfig(stepsByName, approval = 'auto') {
  const mapNames = (make) => Object.fromEntries(Object.keys(stepsByName).map((name) => [name, make(name)]));
  return {
    agents: mapNames((name) => ({ model: `playbook/${name}`, approval })),
    playbooks: mapNames((name) => ({ steps: stepsByName[name] })),
  };
}

export const runNode = (args, env) =>
  promisify(execFile)(process.execPath, args, { env: { ...cleanEnv, ...env }, maxBuffer: 2 ** 28 });

/** The built `troupe serve`, with default limits and durability. */
export class Daemon {
  token = TOKEN;

  /** `config` is the config file as an object. `probe` enables `getMemoryUsage()`. `env` adds variables. */
  constructor(context, config = {}, { probe = false, env } = {}) {
    const root = context.createTempDirectory();
    Object.assign(this, {
      context,
      probe,
      env,
      dataDir: join(root, 'data'),
      workspace: join(root, 'workspace'),
    });
    this.configFile = join(root, 'troupe.toml');
    mkdirSync(this.workspace);
    writeFileSync(this.configFile, stringify({ workspace: this.workspace, ...withAgents(config) }));
  }

  async start(...flags) {
    const { context, probe, env } = this;
    const args = [
      ...(context.profiles ? ['--cpu-prof', `--cpu-prof-dir=${context.profiles}`] : []),
      ...(probe ? ['--expose-gc', '--import', new URL('probe.js', import.meta.url).href] : []),
      ...[MAIN, 'serve', '--port', '0', '--data-dir', this.dataDir, '--config', this.configFile, ...flags],
    ];
    this.program = context.start(process.execPath, args, {
      env: { ...env, TROUPE_TOKEN: TOKEN },
      ipc: probe,
    });
    [, this.url] = await this.program.waitForOutput(/listening on (\S+)\n/);
    return Object.assign(this, createClient(this));
  }

  stop() {
    return this.program.stop();
  }

  /** `process.memoryUsage()` after a full collection. */
  getMemoryUsage() {
    return this.program.call('getMemoryUsage');
  }

  runCli(...args) {
    return runNode([MAIN, ...args], { TROUPE_URL: this.url, TROUPE_TOKEN: TOKEN });
  }

  async countSucceededJobs() {
    let count = 0;
    for await (const { jobs } of this.pages('/api/jobs'))
      count += jobs.filter(({ status }) => status === 'succeeded').length;
    return count;
  }
}

export const startDaemon = (context, config, options) => new Daemon(context, config, options).start();
