import { z } from 'zod';
import { getOwnerScope } from '../../runtime/tree/caller.ts';
import { Row } from '../../runtime/operations/queries/rows.ts';
import { takeRowPage } from '../../runtime/operations/queries/tasks.ts';
import { defineRoute } from '../route.ts';

const MAX_MATCHES = 10;

export const addressRoutes = {
  'GET /api/runtime/addresses/:id': defineRoute({
    summary: 'The newest ten items, live or ended, that have this number or whose run or batch id begins so',
    access: 'read',
    reply: z.object({ rows: z.array(Row) }),
    handle({ runtime, caller, id }) {
      const records = runtime.records.selectWhere(
        `(id = @number OR (kind <> 'delivery' AND ref >= @prefix AND ref < @prefix || '~'))
           AND (@owner IS NULL OR owner = @owner) ORDER BY id DESC`,
        {
          number: /^\d+$/.test(id) ? Number(id) : null,
          prefix: id.toLowerCase(),
          owner: getOwnerScope(caller),
        },
      );
      return { rows: takeRowPage(runtime, records, MAX_MATCHES).items };
    },
  }),
};
