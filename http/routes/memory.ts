import { z } from 'zod';
import { ownsDataScope } from '../../runtime/work/owner-workspace.ts';
import { memoryExtension } from '../../runtime/extensions/memory/index.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { assertAccepting } from '../../runtime/operations/commands/accept.ts';
import { type Caller, getOwnerScope } from '../../runtime/tree/caller.ts';
import {
  MemoryCategory,
  MemoryContent,
  type MemoryEntry,
  getMemoryVersion,
  MemoryView,
  type MemoryScope,
  toMemoryView,
} from '../../runtime/extensions/memory/entry.ts';
import type { MemoryHit } from '../../runtime/extensions/memory/memory-store.ts';
import { Refusal } from '../../runtime/lib/refusal.ts';
import { toHeadline } from '../../runtime/lib/text.ts';
import { ExpectedVersion, updateIfCurrent } from '../../runtime/lib/versions.ts';
import { takePage, takePageById } from '../../runtime/operations/queries/page.ts';
import {
  BeforeQuery,
  createLimitSchema,
  setNextLink,
  OffsetQuery,
  type RouteRequest,
  defineRoute,
} from '../route.ts';

const getMemory = ({ extensions }: Runtime) => extensions.getService(memoryExtension);

/** An empty `owner` selects the operator's memories. */
const MemoryFilter = z.object({ owner: z.string().optional(), category: MemoryCategory.optional() });
const GroupCounts = z.array(z.object({ name: z.string(), count: z.number() }));
/** Highlighting tokenizes every hit again, so its cost grows with the page's text. */
const MAX_PAGE_CHARACTERS = 60_000;

/** Restricts a client to its own memories, unless `owner` is one of its end users. */
function resolveScope(caller: Caller, { owner, category }: MemoryScope = {}): MemoryScope {
  const client = getOwnerScope(caller);
  const isAllowed = client === null || ownsDataScope(client, owner ?? '');
  return { owner: isAllowed ? owner : client, category: category || undefined };
}

/** Returns the memory with the path's `id`. Throws if the runtime is not accepting writes. */
function getEntryForUpdate({ runtime, caller, id }: RouteRequest): MemoryEntry {
  if (!/^\d{1,15}$/.test(id))
    throw new Refusal('unknown', `There is no memory "${toHeadline(id)}". An id is a number.`);
  assertAccepting(runtime);
  const memory = getMemory(runtime);
  return memory.getEntry(resolveScope(caller, { owner: memory.findOwner(Number(id)) }), Number(id));
}

function updateMemory<Result>(
  request: RouteRequest,
  expected: string | undefined,
  update: (entry: MemoryEntry) => Result,
) {
  const subject = `Memory ${getEntryForUpdate(request).id}`;
  const readVersion = () => getMemoryVersion(getEntryForUpdate(request));
  return updateIfCurrent(request.runtime.store, { subject, expected, readVersion }, () =>
    update(getEntryForUpdate(request)),
  );
}

export const memoryRoutes = {
  'GET /api/memory': defineRoute({
    summary: 'Memories, newest first',
    access: 'read',
    query: BeforeQuery.extend({ ...MemoryFilter.shape, limit: createLimitSchema(100) }),
    reply: z.object({ memories: z.array(MemoryView) }),
    handle({ runtime, caller, query, ctx }) {
      const entries = getMemory(runtime).list(resolveScope(caller, query), query.before);
      const { items, next } = takePageById(entries, query.limit, toMemoryView);
      setNextLink(ctx, 'before', next);
      return { memories: items };
    },
  }),

  'GET /api/memory/search': defineRoute({
    summary: 'The memories that match a text, the best first',
    access: 'read',
    query: OffsetQuery.extend({
      ...MemoryFilter.shape,
      q: z.string().default(''),
      limit: createLimitSchema(20),
    }),
    reply: z.object({
      /** A highlight is `[start, end)` of `content`, in UTF-16 units. */
      memories: z.array(
        MemoryView.extend({ score: z.number(), highlights: z.array(z.tuple([z.number(), z.number()])) }),
      ),
    }),
    async handle({ runtime, caller, query, ctx }) {
      const hits = await getMemory(runtime).search(resolveScope(caller, query), query.q);
      const view = (hit: MemoryHit) => ({
        ...toMemoryView(hit.entry),
        score: hit.score,
        highlights: hit.getHighlights(),
      });
      const { items, next } = takePage(
        hits.slice(query.offset),
        query.limit,
        view,
        (hit) => hits.indexOf(hit) + 1,
        MAX_PAGE_CHARACTERS,
      );
      setNextLink(ctx, 'offset', next);
      return { memories: items };
    },
  }),

  'GET /api/memory/counts': defineRoute({
    summary: 'How many memories there are, by category and by owner',
    access: 'read',
    query: z.object({ owner: MemoryFilter.shape.owner, limit: createLimitSchema(200) }),
    reply: z.object({ total: z.number(), categories: GroupCounts, owners: GroupCounts }),
    handle({ runtime, caller, query }) {
      const memory = getMemory(runtime);
      const scope = resolveScope(caller, query);
      return {
        total: memory.count(scope),
        categories: memory.listLargestGroups('category', scope, query.limit),
        owners: memory.listLargestGroups('owner', resolveScope(caller), query.limit),
      };
    },
  }),

  'PATCH /api/memory/:id': defineRoute({
    summary: "Change a memory's text or category",
    access: 'act',
    body: z.strictObject({
      content: MemoryContent.optional(),
      category: MemoryCategory.optional(),
      version: ExpectedVersion,
    }),
    reply: MemoryView,
    handle: (request) =>
      updateMemory(request, request.body.version, (entry) =>
        toMemoryView(getMemory(request.runtime).edit(entry, request.body)),
      ),
  }),

  'DELETE /api/memory/:id': defineRoute({
    summary: 'Forget a memory',
    access: 'act',
    query: z.object({ version: ExpectedVersion }),
    reply: z.object({ forgotten: z.number() }),
    handle: (request) =>
      updateMemory(request, request.query.version, (entry) => {
        getMemory(request.runtime).delete(entry);
        return { forgotten: entry.id };
      }),
  }),
};
