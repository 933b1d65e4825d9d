import { useNats } from './nats.ts';
import { startModelDaemon } from './model-daemon.ts';

export const MODES = ['task', 'process', 'remote'];

/** Call it once, at the top of a test file. Returns `startRig` for an agent that runs in a given mode. */
export function useModes() {
  const { startFleet } = useNats();
  async function startWithNode(config, options) {
    const daemon = await startFleet(config, options);
    await daemon.addNode('node-1');
    return daemon;
  }
  return (mode, reply, options = {}) =>
    startModelDaemon(reply, {
      ...options,
      agent: { mode, ...options.agent },
      ...(mode === 'remote' && { start: startWithNode }),
    });
}

/** Starts a run, and returns its detail once it has ended. */
export const runToEnd = async (daemon, task, fields = {}) =>
  daemon.waitForEnd((await daemon.startRun(task, fields)).run_id);

/** Prose of about `byteCount` bytes, different for each `seed`. */
export function createProse(byteCount, seed = 0) {
  const words = 'the ledger reconciles each invoice against its purchase order before release'.split(' ');
  let text = `Section ${seed}:`;
  for (let index = seed; text.length < byteCount; index++) text += ` ${words[(index * 7) % words.length]}`;
  return text;
}
