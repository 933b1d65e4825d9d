import { defineWorkflow } from 'troupe';
import { assign, fromPromise, setup } from 'xstate';
import { z } from 'zod';
import { chargeCard, refundCharge, releaseStock, reserveStock } from './shop.ts';

const Order = z
  .object({ orderId: z.string().min(1), sku: z.string().min(1), quantity: z.int().positive() })
  .meta({ examples: [{ orderId: 'A-1001', sku: 'keyboard', quantity: 2 }] });
const Payment = z
  .object({ card: z.enum(['tok_visa', 'tok_declined']) })
  .meta({ examples: [{ card: 'tok_visa' }] });

type Order = z.infer<typeof Order>;
type Payment = z.infer<typeof Payment>;

const machine = setup({
  types: {
    input: {} as Order,
    context: {} as Order & Partial<Payment> & { isShipped: boolean },
    events: {} as ({ type: 'PAY' } & Payment) | { type: 'SHIP' } | { type: 'CANCEL' },
  },
  actors: {
    reserve: fromPromise<void, Order>(({ input }) => reserveStock(input.orderId, input.sku, input.quantity)),
    release: fromPromise<void, Order>(({ input }) => releaseStock(input.orderId)),
    charge: fromPromise<void, Order & Partial<Payment>>(({ input }) => chargeCard(input.orderId, input.card)),
    refund: fromPromise<void, Order>(({ input }) => refundCharge(input.orderId)),
  },
  delays: { paymentTimeout: 15 * 60_000, shippingTimeout: 7 * 24 * 60 * 60_000 },
}).createMachine({
  id: 'order',
  context: ({ input }) => ({ ...input, isShipped: false }),
  initial: 'reserving',
  states: {
    reserving: {
      invoke: { src: 'reserve', input: ({ context }) => context, onDone: 'payment', onError: 'cancelled' },
    },
    payment: {
      initial: 'waiting',
      states: {
        waiting: {
          on: { PAY: { target: 'charging', actions: assign({ card: ({ event }) => event.card }) } },
        },
        charging: {
          invoke: { src: 'charge', input: ({ context }) => context, onDone: 'paid', onError: 'waiting' },
        },
        paid: { type: 'final' },
      },
      // A declined card does not restart this timer, because the order stays in `payment`.
      after: { paymentTimeout: 'compensating' },
      on: { CANCEL: 'compensating' },
      onDone: 'shipping',
    },
    shipping: {
      after: { shippingTimeout: 'compensating' },
      on: { SHIP: { target: 'shipped', actions: assign({ isShipped: true }) }, CANCEL: 'compensating' },
    },
    compensating: {
      type: 'parallel',
      states: {
        stock: {
          initial: 'releasing',
          states: {
            releasing: { invoke: { src: 'release', input: ({ context }) => context, onDone: 'released' } },
            released: { type: 'final' },
          },
        },
        charge: {
          initial: 'refunding',
          states: {
            refunding: { invoke: { src: 'refund', input: ({ context }) => context, onDone: 'refunded' } },
            refunded: { type: 'final' },
          },
        },
      },
      onDone: 'cancelled',
    },
    shipped: { type: 'final' },
    cancelled: { type: 'final' },
  },
  output: ({ context }) => ({ orderId: context.orderId, isShipped: context.isShipped }),
});

export const order = defineWorkflow({
  description:
    'Reserves stock, takes payment and ships. A timeout or a cancellation undoes the earlier steps.',
  machine,
  input: Order,
  events: { PAY: Payment, SHIP: z.object({}), CANCEL: z.object({}) },
  // Every call is idempotent on `orderId`, so one that a crash interrupted can run again.
  repeatable: true,
});
