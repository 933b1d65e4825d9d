import { mkdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { openDatabase } from '../../../../runtime/store/database.ts';
import { initial } from '../../../../runtime/tree/migrations/001-initial.ts';
import { createPlaybookConfig, Daemon } from '../../../support/daemon.ts';
import { ORIGINAL_ROOT } from './fixture.ts';

const QUESTION = 'May I drop the "users" table?';

/**
 * `escalations.json` has the rows that version 0.1.0 stored for a paused plan, w1, whose tasks `open` and
 * `mailed` each had a worker waiting in `escalate_to_supervisor`.
 */
function writeDatabase({ root, dataDir }) {
  const json = readFileSync(new URL('escalations.json', import.meta.url), 'utf8');
  mkdirSync(dataDir);
  const db = openDatabase(dataDir, [initial]);
  for (const [table, rows] of Object.entries(JSON.parse(json.replaceAll(ORIGINAL_ROOT, root)))) {
    for (const values of rows.map(Object.values))
      db.prepare(`INSERT INTO ${table} VALUES (${values.map(() => '?')})`).run(values);
  }
  db.close();
}

test('escalations that waited under format 1 still wait, and are answered by mail or as questions', async () => {
  const daemon = new Daemon().configure(
    createPlaybookConfig({ worker: [{ say: 'Asking.' }, { say: 'Done.' }] }),
  );
  writeDatabase(daemon);
  await daemon.start();
  const { questions } = await daemon.get('/api/questions');
  expect(questions).toMatchObject([{ text: QUESTION }, { text: QUESTION }]);
  expect((await daemon.get('/api/plans/w1/tasks')).tasks).toMatchObject([
    { id: 'open', question: QUESTION },
    { id: 'mailed', question: QUESTION },
  ]);

  await daemon.post('/api/plans/w1/mail', { to: 'mailed', message: 'By mail.' });
  await daemon.post('/api/plans/w1/resume');
  const [open, ...others] = (await daemon.get('/api/questions')).questions;
  expect(others).toEqual([]);
  await daemon.post(`/api/questions/${open.id}`, { answer: 'By route.' });
  expect((await daemon.waitForEnd('w1')).state).toBe('succeeded');

  for (const { id, lineage } of questions) {
    const worker = lineage.at(-1).id;
    const escalations = await daemon.listEvents(worker, 'escalation_sent');
    const [result] = await daemon.listEvents(worker, 'tool_result');
    expect(escalations).toHaveLength(1);
    expect(JSON.parse(result.payload.summary)).toEqual({
      delivery_id: escalations[0].payload.deliveryId,
      answer: id === open.id ? 'By route.' : 'By mail.',
    });
  }
});
