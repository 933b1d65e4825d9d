import { Diff, getDiff } from '../../runtime/extensions/checkpoints/diff.ts';
import { checkpointsExtension } from '../../runtime/extensions/checkpoints/index.ts';
import { undoChanges, UndoReport, UndoRequest } from '../../runtime/extensions/checkpoints/undo.ts';
import { defineRoute, OffsetQuery, setNextLink } from '../route.ts';

export const checkpointRoutes = {
  'GET /api/runtime/tasks/:id/diff': defineRoute({
    summary: 'The changes to files that an item and everything below it made',
    access: 'read',
    query: OffsetQuery,
    reply: Diff,
    async handle({ runtime, caller, id, query, ctx }) {
      const { next, ...diff } = await getDiff(
        runtime.extensions.getService(checkpointsExtension),
        caller,
        id,
        query,
      );
      setNextLink(ctx, 'offset', next);
      return diff;
    },
  }),

  'POST /api/runtime/tasks/:id/undo': defineRoute({
    summary: 'Restore the files that an ended item and everything below it changed',
    access: 'act',
    body: UndoRequest,
    reply: UndoReport,
    handle: ({ runtime, caller, id, body }) =>
      undoChanges(runtime.extensions.getService(checkpointsExtension), caller, id, body),
  }),
};
