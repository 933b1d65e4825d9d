import { hash } from 'node:crypto';
import { readdirSync, readlinkSync, realpathSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { beginDrain, startDaemon } from '../../support/daemon.ts';
import { startModelServer } from '../../support/model-server.ts';
import { KINDS, CrashLoad, reply } from './crash-load.ts';
import { readLines, createModelConfig, getTranscript } from '../../integration/recovery/fixtures.ts';

const ROUNDS = Number(process.env.CRASH_ROUNDS ?? 4);
const SEED = Number(process.env.CRASH_SEED ?? 1);
const CLIENTS = 3;

const Round = fc.record({
  killAfterMs: fc.integer({ min: 20, max: 700 }),
  /** Sometimes the next daemon is killed too, while it starts or recovers. */
  killAgainAfterMs: fc.option(fc.integer({ min: 200, max: 900 }), { freq: 2 }),
  kinds: fc.array(fc.constantFrom(...KINDS), { minLength: 60, maxLength: 60 }),
});

const listProcessesIn = (directory) =>
  readdirSync('/proc').filter((pid) => {
    try {
      return readlinkSync(`/proc/${pid}/cwd`) === directory;
    } catch {
      return false;
    }
  });

const findDuplicates = (list) => list.toSorted().filter((item, index, sorted) => item === sorted[index + 1]);

test(
  `${ROUNDS} rounds of SIGKILL and SIGTERM under mixed load lose and duplicate nothing`,
  { timeout: 60_000 + ROUNDS * 30_000 },
  async () => {
    /** The model calls of the running daemon, and those of daemons that drained. */
    const [currentCalls, drainedCalls, repeatedCalls] = [[], new Set(), []];
    const recordAndReply = (request) => {
      const key = hash('sha1', JSON.stringify(request.messages));
      if (drainedCalls.has(key)) repeatedCalls.push(request.messages);
      currentCalls.push(key);
      return reply(request);
    };
    const server = await startModelServer({ protocol: 'openai', reply: recordAndReply, record: false });
    onTestFinished(() => server.close());
    const config = createModelConfig(server);
    config.agents.asks = { ...config.agents.main, approval: 'ask' };
    const daemon = await startDaemon({ ...config, limits: { daily_budget_usd: 100_000 } });
    const workspace = realpathSync(daemon.workspace);
    const load = new CrashLoad(daemon);
    const { jobs, steers, sessions } = load;
    const signalCounts = { SIGKILL: 0, SIGTERM: 0 };
    /** The commands from this index on were started by the running daemon. */
    let firstCommandIndex = 0;

    async function stopDaemon(signal) {
      signalCounts[signal]++;
      if (signal === 'SIGKILL') return daemon.stop(signal);
      expect(await (await beginDrain(daemon)).exited).toBe(0);
      expect(listProcessesIn(workspace)).toEqual([]);
      // An interrupting steer is expected to kill its run's command.
      const started = readLines(daemon, 'commands')
        .slice(firstCommandIndex)
        .filter((name) => !name.startsWith('steered'));
      expect(readLines(daemon, 'finished')).toEqual(expect.arrayContaining(started));
      for (const key of currentCalls) drainedCalls.add(key);
    }

    async function finishAllWork() {
      await load.retry();
      await load.resumePaused();
      const listUnfinished = async () => {
        await load.answerOpenRequests();
        const rows = await daemon.listRows();
        for (const { id, step } of rows)
          if (step === 'lingering') await daemon.post(`/api/runtime/tasks/${id}/kill`);
        return rows;
      };
      const deadline = Date.now() + 120_000;
      while ((await listUnfinished()).length > 0 && Date.now() < deadline) await sleep(100);
      expect(await daemon.listRows()).toEqual([]);
    }

    const plans = await fc.sample(fc.noBias(Round), { seed: SEED, numRuns: ROUNDS });
    for (const [round, plan] of plans.entries()) {
      const session = (await daemon.post('/api/sessions')).body.session_id;
      sessions.set(session, []);
      let isAlive = true;
      const runClient = async () => {
        while (isAlive && plan.kinds.length > 0)
          await Promise.all([load.submit(plan.kinds.pop(), session), sleep(60)]);
      };
      const runOperator = async () => {
        while (isAlive) await Promise.all([load.answerOpenRequests(), sleep(20)]);
      };
      const stopLater = async () => {
        await sleep(plan.killAfterMs);
        await stopDaemon(round % 2 === 0 ? 'SIGKILL' : 'SIGTERM').finally(() => (isAlive = false));
      };
      const clients = Array.from({ length: CLIENTS }, runClient);
      await Promise.all([load.retry(), load.resumePaused(), runOperator(), ...clients, stopLater()]);
      if (plan.killAgainAfterMs !== null && round % 3 === 0) {
        const starting = daemon.start().catch(() => {});
        await sleep(plan.killAgainAfterMs);
        await Promise.all([stopDaemon('SIGKILL'), starting]);
      }
      await daemon.start();
      // An orphan of the previous daemon can write its line until this daemon has reaped it.
      firstCommandIndex = readLines(daemon, 'commands').length;
      currentCalls.length = 0;
      await load.expectPausesToHold();
      // A run fails after five consecutive crashes, so all work is finished before it reaches that count.
      if (round % 3 === 2) await finishAllWork();
    }
    await finishAllWork();

    const roots = await daemon.listAllPages('/api/runtime/history', 'rows');
    expect(roots.map(({ id }) => id).sort()).toEqual(jobs.map(({ id }) => id).sort());
    expect(jobs).toHaveLength(load.submittedCount);
    expect(roots.filter(({ state }) => state !== 'succeeded')).toEqual([]);

    const commands = readLines(daemon, 'commands');
    expect(findDuplicates(commands)).toEqual([]);
    let childResults = 0;
    for (const { kind, name, id, batchId } of jobs.filter(
      ({ kind }) => kind !== 'turn' && kind !== 'direct',
    )) {
      const agentId = batchId ? (await daemon.get(`/api/plans/${batchId}/agents`)).agents[0].work_id : id;
      const transcript = await getTranscript(daemon, agentId);
      const results = transcript.filter(({ role }) => role === 'tool');
      const expected = ['a', 'b', 'c'].map((suffix) => `done leaf-${name}-${suffix}`);
      expect(transcript.at(-1).content).toBe(`done ${name}`);
      if (kind === 'batch') {
        expect(JSON.parse(results[1].content).completed.map(({ output }) => output)).toEqual(expected);
        childResults += expected.length;
      } else if (kind === 'children') {
        const childMessages = transcript.filter(({ origin }) => origin === 'child');
        expect(childMessages.map(({ content }) => content.split('\n').at(-1)).sort()).toEqual(expected);
        childResults += expected.length;
      } else if (kind === 'escalated') {
        expect(results.map(({ content }) => JSON.parse(content).answer)).toEqual([`answer to ${name}`]);
      } else if (kind === 'denied') {
        expect(results).toMatchObject([{ content: 'An operator denied this call.' }]);
        expect(commands).not.toContain(name);
      } else {
        expect(results).toHaveLength(1);
        if (!results[0].is_error) expect(commands).toContain(name);
      }
    }

    for (const { run_id, message, delivery_id } of steers) {
      const matches = (await getTranscript(daemon, run_id)).filter(({ content }) => content === message);
      expect(matches).toHaveLength(delivery_id ? 1 : 0);
      if (delivery_id)
        expect(await daemon.get(`/api/deliveries/${delivery_id}`)).toMatchObject({ state: 'delivered' });
    }
    for (const [session, turns] of sessions) {
      const inOrder = jobs
        .filter(({ id }) => turns.includes(id))
        .sort((a, b) => a.id.slice(1) - b.id.slice(1));
      const messages = await daemon.get(`/api/sessions/${session}/messages`);
      expect(messages.map(({ content }) => content)).toEqual(
        inOrder.flatMap(({ name }) => [name, `re ${name}`]),
      );
    }
    expect(server.rejected).toEqual([]);
    expect(listProcessesIn(workspace)).toEqual([]);
    expect(repeatedCalls).toEqual([]);

    if (!process.env.CRASH_ROUNDS) return;
    const resumed = roots.filter(({ attempt }) => attempt > 1).length;
    const deliveredSteerCount = steers.filter(({ delivery_id }) => delivery_id).length;
    const countKind = (expected) => jobs.filter(({ kind }) => kind === expected).length;
    console.log({
      ...signalCounts,
      jobs: jobs.length,
      resumed,
      messages: deliveredSteerCount,
      childResults,
      commands: commands.length,
      decisions: load.decided.size,
      pauses: load.pauseCount,
      escalations: countKind('escalated'),
      daemonised: countKind('daemonised'),
    });
  },
);
