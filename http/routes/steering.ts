import { z } from 'zod';
import { SteerMode } from '../../machines/types.ts';
import { resolveRecord } from '../../runtime/operations/commands/address.ts';
import { steerRun, SteerReport } from '../../runtime/operations/commands/steer.ts';
import { NonBlankText } from '../../runtime/lib/parse.ts';
import { DeliveryView, getDelivery, listDeliveries } from '../../runtime/operations/queries/deliveries.ts';
import { BeforeQuery, setNextLink, getIdempotencyKey, defineRoute } from '../route.ts';

export const steeringRoutes = {
  'POST /api/runtime/tasks/:id/message': defineRoute({
    summary: 'Hand a running sub-agent a message. A full queue parks the caller',
    access: 'act',
    query: z.object({ wait: z.enum(['queued', 'delivered']).default('queued') }),
    body: z.object({ message: NonBlankText, mode: SteerMode.default('interrupt') }),
    reply: SteerReport,
    handle(request) {
      const { runtime, caller, id, query, body, getSignal } = request;
      const steerRequest = {
        ...body,
        waitForDelivery: query.wait === 'delivered',
        idempotencyKey: getIdempotencyKey(request),
      };
      return steerRun(runtime, caller, id, steerRequest, getSignal());
    },
  }),

  'GET /api/deliveries': defineRoute({
    summary: "Steering messages and children's results with their receipts, newest first",
    access: 'read',
    query: BeforeQuery.extend({ to: z.string().optional() }),
    reply: z.object({ deliveries: z.array(DeliveryView) }),
    handle({ runtime, caller, query, ctx }) {
      const target = query.to === undefined ? undefined : resolveRecord(runtime, caller, query.to).id;
      const { items, next } = listDeliveries(runtime, caller, { ...query, target });
      setNextLink(ctx, 'before', next);
      return { deliveries: items };
    },
  }),

  'GET /api/deliveries/:id': defineRoute({
    summary: "One message's receipt",
    access: 'read',
    reply: DeliveryView,
    handle: ({ runtime, caller, id }) => getDelivery(runtime, caller, id),
  }),
};
