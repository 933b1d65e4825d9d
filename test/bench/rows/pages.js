import { measureTimeToPaint, openConsole, watchForPaint } from '../harness/browser.js';
import { populate } from '../harness/populate.js';
import { sampleAlternately } from '../harness/timing.js';

const getCellSelector = (table) => `table[aria-label="${table}"] td`;
const TREE_LINE = '[role=treeitem]';

/** Each view's address, and the part of its data that is drawn last: a selector, and any text that it must have. */
export const listViews = ({ run, session, plan, comparison }) => ({
  Overview: ['overview', 'canvas'],
  Lineage: ['lineage', `${TREE_LINE}.root`],
  'Lineage, a conversation': [`lineage/${run}`, '[role=log] article'],
  'Lineage, a graph': [`lineage/${plan}?view=graph`, '.svelte-flow__edge'],
  'Lineage, a search': ['lineage?q=Member', getCellSelector('Results')],
  Jobs: ['jobs', getCellSelector('Jobs')],
  Sessions: ['sessions', getCellSelector('Sessions')],
  'Sessions, one': [`sessions/${session}`, '[role=log] article'],
  Agents: ['agents', getCellSelector('Agents')],
  Messages: ['messages', getCellSelector('Messages')],
  Approvals: ['approvals', 'main pre'],
  Plans: ['plans', getCellSelector('Plans')],
  'Plans, one': [`plans/${plan}`, getCellSelector('Tasks')],
  Workflows: ['workflows', 'main', 'No workflows'],
  Supervisor: [`supervisor/${plan}`, '[aria-label=Record] article'],
  Schedules: ['schedules', getCellSelector('Schedules')],
  'Schedules, one': ['schedules/daily', getCellSelector('Runs')],
  Channels: ['channels', getCellSelector('Messages')],
  Analytics: ['analytics', 'canvas'],
  'Analytics, runs': ['analytics/runs', getCellSelector('Runs')],
  Memory: ['memory', '[aria-label=Memories] li'],
  Evolution: ['evolution', getCellSelector('Cases')],
  'Evolution, a comparison': [`evolution/echo?comparison=${comparison}`, '.cm-line'],
  Health: ['health', getCellSelector('Channel health')],
  Nodes: ['nodes', 'main', 'All work runs on this machine'],
  Status: ['status', getCellSelector('Dependencies')],
  Configuration: ['config', '.cm-line'],
  Diagnostics: ['diagnostics', getCellSelector('Diagnostics')],
  Inspector: ['inspector', getCellSelector('Live actors')],
  'Inspector, an actor': [`inspector/${run}`, '.state.active'],
  Tools: ['tools', getCellSelector('Tools')],
  Tokens: ['tokens', getCellSelector('Tokens')],
});

const navigate = (page, address) => page.evaluate((hash) => void (location.hash = hash), `#/${address}`);

/** Navigates to a missing page, so that this browser idles while the other is measureCall, and no view is warm. */
const leaveView = (page) => measureTimeToPaint(page, 'main h1', 'Not found', () => navigate(page, 'none'));

async function measureView({ page, views }, name) {
  const [address, selector, text] = views[name];
  const ms = await measureTimeToPaint(page, selector, text, () => navigate(page, address));
  await leaveView(page);
  return ms;
}

/** From a blank tab: with the scripts, and the snapshot of all live work. */
async function measureLoad({ page, url }) {
  await page.goto('about:blank');
  const start = Date.now();
  await page.goto(url, { waitUntil: 'commit' });
  const shownAt = await watchForPaint(page, TREE_LINE);
  const ms = (await shownAt()) - start;
  await leaveView(page);
  return ms;
}

async function prepare(context, scale) {
  const { daemon, ids } = await populate(context, scale);
  const page = await openConsole(context, daemon);
  await leaveView(page);
  // The console's own links name work by its number.
  const getWorkId = async (address) => (await daemon.get(`/api/runtime/tasks/${address}`)).id;
  const views = listViews({ ...ids, run: await getWorkId(ids.run), plan: await getWorkId(ids.plan) });
  for (const link of await page.locator('nav a .grow').allInnerTexts()) {
    if (!views[link]) throw new Error(`rows/pages.js has no view of the page ${link}.`);
  }
  return { page, views, url: daemon.url };
}

export async function measure(context) {
  const typical = await prepare(context, 1);
  const tenfold = await prepare(context, 10);

  async function compare(name, time) {
    const samples = await sampleAlternately(context.selectSize(5, 1), {
      troupe: () => time(tenfold),
      peer: () => time(typical),
    });
    return { work: `${name}, tenfold`, unit: 'ms', peerName: 'The usual size', ...samples };
  }

  const lines = [await compare('Loading the console', measureLoad)];
  for (const name of Object.keys(typical.views))
    lines.push(await compare(name, (size) => measureView(size, name)));
  return lines;
}
