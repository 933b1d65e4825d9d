import { MemoryStore } from '../../../dist/runtime/extensions/memory/memory-store.js';
import { Runtime } from '../../../dist/runtime/runtime.js';
import { Daemon } from '../harness/daemon.js';
import { measureReads } from '../harness/reads.js';
import { assertCount } from '../harness/timing.js';

const COMMON = 'the of and to a in is that for it on was with we when does what our at by'.split(' ');
const OWNER = 'token:bench';

/** Yields texts of 30 Zipf-distributed words. One in ten is Chinese. */
function* generateContents(count) {
  let seed = 1;
  const zipf = (size) => Math.floor(size ** ((seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647)) - 1;
  const word = (rank) => COMMON[rank] ?? `word${rank}`;
  for (let index = 0; index < count; index++) {
    yield index % 10 === 0
      ? String.fromCodePoint(...Array.from({ length: 40 }, () => 0x4e00 + zipf(3000)))
      : Array.from({ length: 30 }, () => word(zipf(50_000))).join(' ');
  }
}

/** Adds `count` memories through the runtime's own write path, without a job for each. */
async function seedMemories({ dataDir, configFile }, count) {
  const runtime = await Runtime.open({ dataDir, configFile });
  const memoryStore = new MemoryStore(runtime.store);
  for (const content of generateContents(count)) {
    const { id } = memoryStore.add({ owner: OWNER, category: '', content, work: 1, agent: null });
    if (id % 500 === 0) await runtime.store.committed();
  }
  await runtime.close();
}

export async function measure(context) {
  const count = context.selectSize(100_000, 500);
  const daemon = new Daemon(context);
  await seedMemories(daemon, count);
  await daemon.start();
  assertCount('memories', (await daemon.get('/api/memory/counts')).total, count);

  const queries = {
    'a rare word': 'word40',
    'a question': 'When does the word25 of our word300 go to word4000?',
    'the 20 commonest words': COMMON.join(' '),
    'the start of most words': 'wor',
    'two Chinese characters': '一丁',
  };
  const paths = {};
  for (const [name, q] of Object.entries(queries)) {
    const path = `/api/memory/search?${new URLSearchParams({ q, owner: OWNER, limit: 3 })}`;
    assertCount(`hits for ${name}`, (await daemon.get(path)).memories.length, 3);
    paths[`Search ${count.toLocaleString('en-US')} memories for ${name}`] = path.replace(
      'limit=3',
      'limit=30',
    );
  }
  return measureReads(context, daemon, paths);
}
