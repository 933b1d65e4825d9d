import { execFile } from 'node:child_process';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { stringify } from 'smol-toml';
import { startDaemon } from '../harness/daemon.js';
import { findProgram } from '../harness/peers.js';
import { cleanEnv } from '../harness/context.js';
import { sampleAlternately, assertCount, measureMs } from '../harness/timing.js';

const LANES = 4;

/** The same graph on every run: tasks of 10 to 300 ms, mostly short, each needing up to three earlier ones. */
function createTasks(size) {
  let seed = 1;
  const random = () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
  return Array.from({ length: size }, (_, index) => {
    const seconds = (0.01 + 0.29 * random() ** 2).toFixed(3);
    const dependencies = Array.from({ length: index && Math.floor(random() * 4) }, () =>
      Math.floor(random() * index),
    );
    return {
      id: `t${index}`,
      command: `sleep ${seconds}; : > t${index}.done`,
      depends_on: [...new Set(dependencies)].map((dependency) => `t${dependency}`),
    };
  });
}

function toMakefile(tasks) {
  const all = tasks.map(({ id }) => id).join(' ');
  const rules = tasks.map(({ id, command, depends_on }) => `${id}: ${depends_on.join(' ')}\n\t@${command}\n`);
  return `.PHONY: all ${all}\nall: ${all}\n${rules.join('')}`;
}

export async function measure(context) {
  const make = findProgram('make');
  const size = context.selectSize(200, 12);
  const tasks = createTasks(size);
  const directory = context.createTempDirectory();
  const path = join(directory, 'plan.toml');
  writeFileSync(path, stringify({ lanes: LANES, tasks }));
  writeFileSync(join(directory, 'Makefile'), toMakefile(tasks));
  const daemon = await startDaemon(context);

  const createSampler = (run) => async () => {
    const ms = await measureMs(run);
    const done = readdirSync(directory).filter((name) => name.endsWith('.done'));
    assertCount('finished tasks', done.length, size);
    for (const name of done) rmSync(join(directory, name));
    return ms;
  };
  const samples = await sampleAlternately(context.selectSize(5, 1), {
    troupe: createSampler(async () => {
      const { batch_id } = await daemon.post('/api/plans', { path });
      const { counts } = await daemon.get(`/api/plans/${batch_id}?wait_ms=120000`);
      assertCount('tasks that succeeded', counts.succeeded, size);
    }),
    peer: createSampler(() => promisify(execFile)(make, [`-j${LANES}`], { cwd: directory, env: cleanEnv })),
  });
  const work = `A plan of ${size} shell tasks on ${LANES} lanes`;
  return [{ work, unit: 'ms', peerName: `\`make -j${LANES}\``, ...samples, goal: { within: 1.1 } }];
}
