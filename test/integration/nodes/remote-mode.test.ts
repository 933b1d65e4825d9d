import { describe } from 'vitest';
import { defineSteeringTests } from '../steering/scenarios.ts';
import { defineUnresponsiveToolTests } from '../cancellation/unresponsive-tool.ts';
import { defineKillTests } from '../cancellation/scenarios.ts';
import { TestNode, useNats } from '../../support/nats.ts';

const { startNats, startFleet } = useNats();

/** The scenarios read their commands' files from the daemon's workspace, so both nodes use it. */
async function startTwoNodeFleet(config, options) {
  const daemon = await startFleet(config, options);
  const shared = { config: { workspace: daemon.workspace }, slots: 2 };
  await Promise.all(['a', 'b'].map((name) => daemon.addNode(name, shared)));
  return daemon;
}

async function startSingleSlotNode() {
  const { url } = await startNats();
  await new TestNode(url, 'a', { slots: 1 }).start();
  return url;
}

describe('cancellation in remote mode', () => {
  defineKillTests('remote', startTwoNodeFleet);
  defineUnresponsiveToolTests('remote', startSingleSlotNode);
});
describe('steering receipts in remote mode', () => defineSteeringTests('remote', startTwoNodeFleet));
