import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { createClientCaller, openRuntime } from './fixtures.ts';

async function openWithMemories(contents) {
  const fixture = await openRuntime();
  for (const content of contents)
    fixture.memory.add({ owner: '', category: '', content, work: 1, agent: null });
  await fixture.runtime.store.committed();
  const extractHighlights = (hit) => hit.getHighlights().map((range) => hit.entry.content.slice(...range));
  return {
    ...fixture,
    searchContents: async (query) =>
      (await fixture.memory.search({}, query)).map(({ entry }) => entry.content),
    searchHighlights: async (query) => (await fixture.memory.search({}, query)).map(extractHighlights),
  };
}

test('a word is found and highlighted regardless of script, case, accents or inflection', async () => {
  const { searchHighlights } = await openWithMemories([
    '用户的猫住在北京大学附近',
    '🎭 Meet at the Café in Łódź, on the Hauptstraße',
    'We deployed ＡＰＩ-v2 to PostgreSQL',
    'Ёлка стоит в Москве',
    '서울 본사 회의, 大阪タワーで、ガス',
    'Say "NOT this" OR (that) NEAR here*',
  ]);
  const cases = {
    猫: ['猫'],
    北京: ['北京'],
    '猫在哪里？': ['猫', '在'],
    CAFE: ['Café'],
    'cafe\u0301': ['Café'],
    lodz: ['Łódź'],
    HAUPTSTRASSE: ['Hauptstraße'],
    '🎭': ['🎭'],
    deploys: ['deployed'],
    api: ['ＡＰＩ'],
    postg: ['PostgreSQL'],
    елка: ['Ёлка'],
    ['서울'.normalize('NFD')]: ['서울'],
    タワー: ['タワー'],
    ｶﾞｽ: ['ガス'],
    NOT: ['NOT'],
    '"OR (': ['OR'],
    'terms:NEAR*': ['NEAR'],
  };
  for (const [query, words] of Object.entries(cases))
    expect(await searchHighlights(query), query).toEqual([words]);
  for (const query of ['', '  ', '"', '*', '\0', '-', 'zebra'])
    expect(await searchHighlights(query), query).toEqual([]);
});

test('the memory with the rarest query terms ranks first, regardless of its age', async () => {
  const answer = 'Staging database password rotates on Fridays';
  const filler = Array.from(
    { length: 1000 },
    (_, index) => `When does the train ${index} leave for the coast?`,
  );
  const { searchContents } = await openWithMemories([answer, 'The staging area is blue', ...filler]);
  const hits = await searchContents('When does the password for the staging database get rotated?');
  expect(hits.slice(0, 2)).toEqual([answer, 'The staging area is blue']);
  expect(hits).toHaveLength(200);
});

test('adjacent characters, shorter memories and newer memories rank higher', async () => {
  const long = `pager ${'and so on '.repeat(200)}`.trim();
  const { searchContents } = await openWithMemories([
    '北京的天气',
    '京都在北方',
    'pager one',
    'pager two',
    long,
  ]);
  expect(await searchContents('北京')).toEqual(['北京的天气', '京都在北方']);
  expect(await searchContents('pager')).toEqual(['pager two', 'pager one', long]);
});

test('any text is a valid query, matches itself if it has a word, and has ordered highlights', async () => {
  const { runtime, memory } = await openRuntime();
  const syntax = fc.constantFrom(
    '"',
    '*',
    ' AND ',
    'NEAR(',
    '^',
    ':',
    '_',
    '\ud800',
    '\u0301',
    '中',
    'ß',
    'a',
    ' ',
  );
  const text = fc.oneof(
    fc.string({ unit: 'grapheme' }),
    fc.string({ unit: 'binary' }),
    fc.string({ unit: syntax }),
  );
  let ownerCount = 0;
  await fc.assert(
    fc.property(text, async (content) => {
      const owner = `owner ${++ownerCount}`;
      memory.add({ owner, category: '', content, work: 1, agent: null });
      await runtime.store.committed();
      const hits = await memory.search({ owner }, content);
      if (/[a-z中]/.test(content)) expect(hits).toHaveLength(1);
      for (const hit of hits) {
        const edges = hit.getHighlights().flat();
        expect(edges.length).toBeGreaterThan(0);
        expect(edges).toEqual([...new Set(edges)].sort((a, b) => a - b));
        expect(edges.at(-1)).toBeLessThanOrEqual(hit.entry.content.length);
      }
    }),
    { seed: 7, numRuns: 300 },
  );
});

test("an owner cannot read or delete another's memories, and they do not affect its ranking", async () => {
  const { runTool, memory, runtime } = await openRuntime();
  const [ada, bob] = [createClientCaller('telegram:1'), createClientCaller('telegram:12')];
  const { id } = await runTool('memory_store', { content: 'apple pie' }, ada);
  await runTool('memory_store', { content: 'berry pie' }, ada);
  await runtime.store.committed();
  const getRanking = async () =>
    (await memory.search({ owner: ada.owner }, 'apple berry')).map(({ entry, score }) => [entry.id, score]);
  const before = await getRanking();

  for (const otherCaller of [bob, undefined]) {
    expect(await runTool('memory_search', { query: 'apple pie' }, otherCaller)).toEqual({ memories: [] });
    expect((await runTool('memory_forget', { id }, otherCaller)).error).toBe(
      `There is no memory ${id}. It may have been forgotten.`,
    );
  }
  await Promise.all(Array.from({ length: 400 }, () => runTool('memory_store', { content: 'berry' }, bob)));
  await runtime.store.committed();
  expect(before).toHaveLength(2);
  expect(await getRanking()).toEqual(before);
  expect(await runTool('memory_forget', { id }, ada)).toEqual({ forgotten: id });
});

test('an edit does not restore a memory that was deleted in the same commit', async () => {
  const { memory, runtime, searchContents } = await openWithMemories(['first']);
  const entry = memory.getEntry({}, 1);
  memory.delete(entry);
  memory.edit(entry, { content: 'second' });
  await runtime.store.committed();
  expect([await searchContents('first second'), memory.count({})]).toEqual([[], 0]);
});
