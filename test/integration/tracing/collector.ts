import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { z } from 'zod';

// OTLP's JSON encoding: ids in hex and never all zero, enums as numbers that are left out when 0, 64-bit times as text.
const createIdSchema = (digits) => z.string().regex(new RegExp(`^(?!0+$)[0-9a-f]{${digits}}$`));
const nanos = z.string().regex(/^\d{19}$/);
const Value = z.union([
  z.strictObject({ stringValue: z.string() }),
  z.strictObject({ intValue: z.union([z.int(), z.string().regex(/^-?\d+$/)]) }),
  z.strictObject({ doubleValue: z.number() }),
  z.strictObject({ boolValue: z.boolean() }),
]);
const Attributes = z
  .array(z.strictObject({ key: z.string().min(1), value: Value }))
  .transform((list) => Object.fromEntries(list.map(({ key, value }) => [key, Object.values(value)[0]])));
const Span = z
  .object({
    traceId: createIdSchema(32),
    spanId: createIdSchema(16),
    parentSpanId: createIdSchema(16).optional(),
    name: z.string().min(1),
    kind: z.int().min(1).max(5),
    startTimeUnixNano: nanos,
    endTimeUnixNano: nanos,
    attributes: Attributes,
    status: z.object({ code: z.int().min(0).max(2).default(0) }),
  })
  .refine((span) => span.startTimeUnixNano <= span.endTimeUnixNano);
const Export = z.strictObject({
  resourceSpans: z.array(
    z.object({
      resource: z.object({ attributes: Attributes }),
      scopeSpans: z.array(z.object({ spans: z.array(Span) })),
    }),
  ),
});

/** A loopback OTLP/HTTP collector that rejects invalid requests. Set `hangs` to make it never respond. */
export async function startCollector({ authorization }: { authorization?: string } = {}) {
  const collector = { url: '', spans: [], bodies: [], hangs: false };
  const server = createServer(async (request, response) => {
    const { method, url, headers } = request;
    const body = await text(request);
    collector.bodies.push(body);
    const respond = (status) => response.writeHead(status, { 'content-type': 'application/json' }).end('{}');
    if (collector.hangs) return;
    if (method !== 'POST' || url !== '/v1/traces') return respond(404);
    if (headers.authorization !== authorization) return respond(401);
    if (headers['content-type'] !== 'application/json') return respond(415);
    const { data } = Export.safeParse(JSON.parse(body));
    if (!data) return respond(400);
    for (const { resource, scopeSpans } of data.resourceSpans)
      for (const { spans } of scopeSpans)
        collector.spans.push(...spans.map((span) => ({ ...span, resource: resource.attributes })));
    respond(200);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  collector.url = `http://127.0.0.1:${server.address().port}`;
  return collector;
}
