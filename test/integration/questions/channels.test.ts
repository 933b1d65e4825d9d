import { expect, test } from 'vitest';
import { waitUntil } from '../../support/daemon.ts';
import { startTelegram } from '../../support/telegram.ts';
import { startWithChannel } from '../channels/fixtures.ts';
import { QUESTION_CONFIG, waitForQuestions } from './fixtures.ts';

const waitForText = (telegram, recipient, part) =>
  waitUntil(() => telegram.sent.find(({ to, text }) => to === `${recipient}` && text.includes(part))?.text);

test("a sender's next message answers their job's question, also after a crash, and nobody else's does", async () => {
  const telegram = await startTelegram();
  const daemon = await startWithChannel(telegram, QUESTION_CONFIG);
  telegram.simulateMessage(111, 'Which colour?');
  const [{ id }] = await waitForQuestions(daemon);
  expect(await waitForText(telegram, 111, 'Which colour?')).toBe(
    `Which colour?\n\n1. red\n2. green\n3. blue\nReply to this, or send /answer ${id} ANSWER`,
  );
  await daemon.crashAndRestart();

  telegram.simulateMessage(222, `/answer ${id} red`);
  telegram.simulateMessage(111, 'mauve');
  telegram.simulateMessage(111, '2');
  await waitForText(telegram, 222, `There is no work item "${id}"`);
  await waitForText(telegram, 111, 'That answer was not accepted.');
  await waitForText(telegram, 111, 'Answer: green');
  expect((await daemon.get(`/api/questions/${id}`)).answered_by).toBe('chat:111');
  expect(await daemon.listAllPages('/api/jobs', 'jobs')).toHaveLength(1);
});

test("a message must say which of several questions it answers, and the notified recipient may answer anyone's", async () => {
  const telegram = await startTelegram();
  const channel = { agent: 'twice', notify: ['question'], notify_to: 222 };
  const daemon = await startWithChannel(telegram, QUESTION_CONFIG, channel);
  telegram.simulateMessage(111, 'Go.');
  const [first, second] = await waitForQuestions(daemon, 2);
  telegram.simulateMessage(111, 'Yes.');
  expect(await waitForText(telegram, 111, 'Several questions')).toContain(`${second.id}: Second?`);

  const text = await waitForText(telegram, 111, `/answer ${second.id} ANSWER`);
  telegram.simulateMessage(111, 'Two.', undefined, { reply_to_message: { message_id: 1, text } });
  await waitForText(telegram, 222, `/answer ${first.id} ANSWER`);
  telegram.simulateMessage(222, `/answer ${first.id} One.`);
  await waitForText(telegram, 111, 'Both.');
  expect(
    await Promise.all([first, second].map(({ id }) => daemon.get(`/api/questions/${id}`))),
  ).toMatchObject([
    { answer: 'One.', answered_by: 'chat:222' },
    { answer: 'Two.', answered_by: 'chat:111' },
  ]);
});
