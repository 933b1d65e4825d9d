import { STATUS_CODES } from 'node:http';
import { z } from 'zod';
import { PACKAGE_INFO } from '../runtime/lib/package-info.ts';
import { JobAccepted, RunAccepted } from './job-reply.ts';
import { ROLES, type Route } from './route.ts';

type OpenApiSchema = z.core.JSONSchema.BaseSchema;

const ErrorReply = z.object({ error: z.string().describe('The cause and, where there is one, the fix.') });
const SCHEMAS_PATH = '#/components/schemas';

const API_DESCRIPTION =
  'A listing that has more pages sends `Link: <…>; rel="next"`. A request that starts or steers work may carry `X-Idempotency-Key`. Replies may gain fields. The WebSockets are not described here.';

function toSchema(type: z.ZodType, io: 'input' | 'output'): OpenApiSchema {
  const { $schema, ...schema } = z.toJSONSchema(type, {
    io,
    unrepresentable: 'any',
    override({ jsonSchema }) {
      if (io === 'output' && jsonSchema.additionalProperties === false)
        delete jsonSchema.additionalProperties;
    },
  });
  return schema;
}

/** `GET /api/jobs/:id` is `getJobsById`. */
const getOperationId = (method: string, path: string) =>
  method +
  path
    .replace(/^\/api/, '')
    .replaceAll(':', 'by-')
    .replace(/\W+(\w)/g, (_, initial: string) => initial.toUpperCase());

function listParameters(path: string, { query }: Route): object[] {
  const { properties = {}, required = [] } = query ? toSchema(query, 'input') : {};
  return [
    ...[...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
      name,
      in: 'path',
      required: true,
      schema: { type: 'string' },
    })),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: 'query',
      required: required.includes(name),
      schema,
    })),
  ];
}

const isAccepted = (reply: z.ZodType) => reply === JobAccepted || reply === RunAccepted;

/** A route that starts a job or a run has two replies: the result, and 202 with its ids. */
function listReplies({ reply, status = 200 }: Route): [number, z.ZodType][] {
  const options = reply instanceof z.ZodUnion ? (reply.options as z.ZodType[]) : [];
  if (!options.some(isAccepted)) return [[status, reply]];
  return options.map((option) => [isAccepted(option) ? 202 : status, option]);
}

export function toOpenApi(routes: Record<string, Route>): Record<string, unknown> {
  const schemas: Record<string, unknown> = { Error: toSchema(ErrorReply, 'output') };
  const paths: Record<string, Record<string, object>> = {};

  /** Adds `schema` to `schemas`, and rebases its recursive `$ref`s onto that location. */
  function registerContent(name: string, schema: OpenApiSchema, type = 'application/json') {
    const text = JSON.stringify(schema).replaceAll('"$ref":"#', `"$ref":"${SCHEMAS_PATH}/${name}`);
    schemas[name] = JSON.parse(text);
    return { [type]: { schema: { $ref: `${SCHEMAS_PATH}/${name}` } } };
  }

  for (const [key, route] of Object.entries(routes)) {
    const [verb = '', path = ''] = key.split(' ');
    const method = verb.toLowerCase();
    const name = getOperationId(method, path);
    const roles = ROLES[route.access];
    const replies = listReplies(route).map(([status, reply]): [number, object] => [
      status,
      {
        description: STATUS_CODES[status],
        content: registerContent(`${name}${status}`, toSchema(reply, 'output'), route.type?.split(';')[0]),
      },
    ]);
    (paths[path.replace(/:(\w+)/g, '{$1}')] ??= {})[method] = {
      operationId: name,
      summary: route.summary,
      description: roles ? `Roles: ${roles.join(', ')}.` : 'Needs no token.',
      tags: [/^(?:\/api)?\/(\w+)/.exec(path)?.[1]],
      security: roles ? [{ token: [] }] : [],
      parameters: listParameters(path, route),
      requestBody: route.body && {
        // An empty body is read as an empty object.
        required: !route.body.safeParse({}).success,
        content: registerContent(`${name}Body`, toSchema(route.body, 'input')),
      },
      responses: { ...Object.fromEntries(replies), default: { $ref: '#/components/responses/Error' } },
    };
  }

  const errorContent = { 'application/json': { schema: { $ref: `${SCHEMAS_PATH}/Error` } } };
  return {
    openapi: '3.1.0',
    info: { title: 'Troupe', version: PACKAGE_INFO.version, description: API_DESCRIPTION },
    servers: [{ url: '/' }],
    paths,
    components: {
      schemas,
      responses: { Error: { description: 'A refusal or a failure', content: errorContent } },
      securitySchemes: { token: { type: 'http', scheme: 'bearer' } },
    },
  };
}
