import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { ReliableChannel } from '../../../runtime/extensions/nodes/channel.ts';

vi.mock('node:timers/promises', () => ({ setTimeout: async () => {} }));

const DeliveryOutcome = fc.constantFrom('delivered', 'lost', 'answer lost', 'replayed');

test('messages arrive once and in order, however their chunks are split, lost and repeated', async () => {
  const property = fc.asyncProperty(
    fc.array(fc.string({ unit: 'binary', maxLength: 40 }), { minLength: 1 }),
    fc.array(DeliveryOutcome, { maxLength: 60, size: 'max' }),
    fc.integer({ min: 7, max: 80 }),
    async (messages, outcomes, maxPayload) => {
      const received = [];
      const chunks = [];
      const receiver = new ReliableChannel({}, '', (message) => received.push(message));
      async function request(_subject, data) {
        const outcome = outcomes.pop();
        let isAcknowledged = false;
        expect(data.length).toBeLessThanOrEqual(maxPayload);
        chunks.push(data);
        if (outcome !== 'lost')
          receiver.receiveChunk({ data, respond: () => (isAcknowledged = outcome !== 'answer lost') });
        if (outcome === 'replayed')
          for (const old of chunks) receiver.receiveChunk({ data: old, respond() {} });
        if (!isAcknowledged) throw new Error('timeout');
      }
      const sender = new ReliableChannel({ request, info: { max_payload: maxPayload } }, '', () => {});

      for (const message of messages) sender.send(message);
      await new Promise(setImmediate);

      expect(received).toEqual(messages);
    },
  );
  await fc.assert(property, { seed: 8 });
});
