import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'smol-toml';
import { Daemon } from '../harness/daemon.js';
import { postJobs } from '../harness/load.js';
import { FINAL_WORD, startModel, writeNote } from '../harness/model.js';
import { findProgram } from '../harness/peers.js';
import { MissingDependencyError, BENCH } from '../harness/context.js';
import { sampleAlternately, assertCount } from '../harness/timing.js';

const STEPS = 20;
const MS_PER_TICK = 10;

/** The processor time that a program has used, in all its threads. */
function getCpuMs({ child }) {
  const fields = readFileSync(`/proc/${child.pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return (Number(fields[11]) + Number(fields[12])) * MS_PER_TICK;
}

async function startNats(context) {
  const args = ['-js', '-a', '127.0.0.1', '-p', '-1', '-sd', context.createTempDirectory()];
  const program = context.start(findProgram('nats-server', ['/usr/sbin']), args);
  const [, address] = await program.waitForOutput(/client connections on (\S+)\n/);
  return { program, url: `nats://${address}` };
}

async function startNode(context, nats, config) {
  const root = context.createTempDirectory();
  const file = join(root, 'troupe.toml');
  writeFileSync(file, stringify(config));
  const flags = ['--nats', nats.url, '--slots', '64', '--data-dir', join(root, 'data'), '--config', file];
  await context
    .start(process.execPath, [join(BENCH, '../../dist/cli/main.js'), 'node', ...flags])
    .waitForOutput(/has joined/);
}

export async function measure(context) {
  if (process.platform !== 'linux') throw new MissingDependencyError("it needs Linux's /proc.");
  const nats = await startNats(context);
  const model = await startModel(context, STEPS);
  const { providers, agents } = model.config;
  const config = {
    providers,
    agents: { local: agents.reader, remote: { ...agents.reader, mode: 'remote' } },
  };
  const daemon = await new Daemon(context, config).start('--nats', nats.url);
  writeNote(daemon.workspace);
  await startNode(context, nats, { providers, workspace: daemon.workspace });

  const createSampler = (agent, connections) => async () => {
    const before = {
      calls: await model.call('calls'),
      daemon: getCpuMs(daemon.program),
      nats: getCpuMs(nats.program),
    };
    const load = { connections, seconds: context.selectSize(3, 0.2), agent, expected: FINAL_WORD };
    const { perSecond, latencies } = await postJobs(daemon, load);
    const steps = latencies.length * STEPS;
    assertCount('model calls', (await model.call('calls')) - before.calls, steps);
    return {
      ms: 1000 / (perSecond * STEPS),
      daemonMs: (getCpuMs(daemon.program) - before.daemon) / steps,
      natsMs: (getCpuMs(nats.program) - before.nats) / steps,
    };
  };
  const compare = (connections) =>
    sampleAlternately(context.selectSize(5, 1), {
      remote: createSampler('remote', connections),
      local: createSampler('local', connections),
    });
  const [alone, busy] = [await compare(1), await compare(context.selectSize(32, 4))];
  assertCount('turns stored', await daemon.countSucceededJobs(), daemon.responseCount);

  const createLine = (work, { remote, local }, field) => ({
    work,
    unit: 'ms',
    troupe: remote.map((sample) => sample[field]),
    ...(local && { peerName: 'A local step', peer: local.map((sample) => sample[field]) }),
  });
  return [
    createLine('A remote step (a model call and a tool), one at a time', alone, 'ms'),
    createLine("The daemon's processor time for a remote step, 32 at once", busy, 'daemonMs'),
    createLine("NATS's processor time for a remote step, 32 at once", { remote: busy.remote }, 'natsMs'),
  ];
}
