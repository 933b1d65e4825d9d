import { listNodes, toNodeRow } from '../../runtime/extensions/nodes/fleet/listing.ts';
import { nodesExtension } from '../../runtime/extensions/nodes/index.ts';
import { NodeListing, NodeRow } from '../../runtime/extensions/nodes/view.ts';
import { setNextLink, OffsetQuery, defineRoute } from '../route.ts';

const createDrainRoute = (drain: boolean, summary: string) =>
  defineRoute({
    summary,
    access: 'operate',
    reply: NodeRow,
    handle({ runtime, id }) {
      const fleet = runtime.extensions.getService(nodesExtension).requireFleet();
      const node = fleet.getNode(id);
      fleet.setDrain(node.name, drain);
      return toNodeRow(runtime, node);
    },
  });

export const nodeRoutes = {
  'GET /api/nodes': defineRoute({
    summary: 'The remote nodes, by name, and the runs that wait for one',
    access: 'oversee',
    query: OffsetQuery,
    reply: NodeListing,
    handle({ runtime, query: { offset, limit }, ctx }) {
      const { fleet } = runtime.extensions.getService(nodesExtension);
      const listing = listNodes(runtime, fleet, offset, limit);
      setNextLink(ctx, 'offset', offset + limit < listing.total ? offset + limit : null);
      return listing;
    },
  }),

  'POST /api/nodes/:id/drain': createDrainRoute(
    true,
    'Give a node no new runs, and let those that it has finish',
  ),
  'POST /api/nodes/:id/resume': createDrainRoute(false, 'Give a drained node runs again'),

  'POST /api/nodes/:id/forget': defineRoute({
    summary: 'Remove a lost or stopped node permanently, which completes the kills that wait for it',
    access: 'operate',
    reply: NodeRow,
    async handle({ runtime, id }) {
      const fleet = runtime.extensions.getService(nodesExtension).requireFleet();
      const node = fleet.getNode(id);
      const row = toNodeRow(runtime, node);
      await fleet.forget(node);
      return row;
    },
  }),
};
