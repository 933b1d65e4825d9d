import { Client } from '@modelcontextprotocol/client';
import { z } from 'zod';

const ToolsPage = z.looseObject({
  tools: z.array(z.looseObject({}).catch({})),
  nextCursor: z.string().optional().catch(undefined),
});

/** The SDK rejects a whole listing for one malformed tool. This client defers validation to `toTools`. */
export class LenientClient extends Client {
  override request = ((request: { method: string }, ...rest: [never]) =>
    request.method === 'tools/list'
      ? super.request(request, ToolsPage, ...rest)
      : super.request(request, ...rest)) as Client['request'];
}
