import { startDaemon } from '../harness/daemon.js';
import { postJobs } from '../harness/load.js';
import { FINAL_WORD, startModel, writeNote } from '../harness/model.js';
import { startPeer } from '../harness/peers.js';
import { sampleAlternately, assertCount } from '../harness/timing.js';

const CALLS = 4;

export async function measure(context) {
  const model = await startModel(context, CALLS);
  const daemon = await startDaemon(context, model.config);
  writeNote(daemon.workspace);
  const load = { connections: context.selectSize(32, 4), seconds: context.selectSize(4, 0.2) };

  const createSampler = (run) => async () => {
    const before = await model.call('calls');
    const { turns, perSecond } = await run();
    assertCount('model calls', (await model.call('calls')) - before, turns * CALLS);
    return perSecond;
  };
  const createPeerSampler = async (name) => {
    const peer = await startPeer(context, name, model.url, daemon.workspace);
    return createSampler(() => peer.call('run', load));
  };
  const { troupe, aiSdk, langGraph } = await sampleAlternately(context.selectSize(5, 1), {
    troupe: createSampler(async () => {
      const { perSecond, latencies } = await postJobs(daemon, {
        ...load,
        agent: 'reader',
        expected: FINAL_WORD,
      });
      return { perSecond, turns: latencies.length };
    }),
    aiSdk: await createPeerSampler('ai-sdk'),
    langGraph: await createPeerSampler('langgraph'),
  });
  assertCount('turns stored', await daemon.countSucceededJobs(), daemon.responseCount);

  const line = { work: `Turns of 4 calls and 3 tools, ${load.connections} at once`, unit: 'turns/s', troupe };
  return [
    { ...line, peerName: 'AI SDK streamText, in memory', peer: aiSdk, goal: { faster: 3 } },
    { ...line, peerName: 'LangGraph, in memory', peer: langGraph },
  ];
}
