import { createClient } from '../harness/client.js';
import { startDaemon } from '../harness/daemon.js';
import { startModel, writeNote } from '../harness/model.js';
import { sampleAlternately, assertCount, median, measureMs } from '../harness/timing.js';

export async function measure(context) {
  const last = context.selectSize(200, 10);
  const model = await startModel(context, last);
  const daemon = await startDaemon(context, model.config);
  writeNote(daemon.workspace);
  const bare = createClient(model);

  const { conversations } = await sampleAlternately(context.selectSize(31, 1), {
    async conversations() {
      const before = await model.call('calls');
      await daemon.post('/webhook', { message: 'Read on.', agent: 'reader' });
      assertCount('model calls', (await model.call('calls')) - before, last);
      const [early, late] = [await model.call('latest', 2), await model.call('latest', last)];

      const send =
        ({ request }) =>
        () =>
          measureMs(() => bare.send('POST', '/discard', request));
      const sending = await sampleAlternately(9, { short: send(early), long: send(late) });
      const longer = Math.max(0, median(sending.long) - median(sending.short));
      return { early: early.gapMs, late: late.gapMs - longer };
    },
  });

  return [
    {
      work: `Step ${last}, less sending the longer request`,
      unit: 'ms',
      troupe: conversations.map(({ late }) => late),
      peerName: 'Step 2',
      peer: conversations.map(({ early }) => early),
      goal: { within: 2 },
    },
  ];
}
