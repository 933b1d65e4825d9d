<script lang="ts">
  import type { MessageView } from '../../../runtime/operations/queries/conversations.ts';
  import { api } from '../../data/api.ts';
  import { me } from '../../data/me.svelte.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import { humanize } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Page from '../../ui/Page.svelte';
  import Prose from '../../ui/Prose.svelte';
  import MessageBubble from '../../work/conversation/MessageBubble.svelte';
  import ScrollingLog from '../../work/conversation/ScrollingLog.svelte';
  import Reasoning from '../../work/conversation/Reasoning.svelte';
  import WorkLink from '../../work/WorkLink.svelte';
  import Composer from './Composer.svelte';
  import TurnError from './TurnError.svelte';
  import ActiveTurn from './ActiveTurn.svelte';

  let { id }: { id: string } = $props();

  const PAGE_SIZE = 50;

  /** The number of latest messages to skip, when paging backward. */
  const skipCount = $derived(Math.max(0, Number(route.query.back) || 0));
  let cache: { range: string; messages: MessageView[] } | undefined;

  /** Messages are immutable, so they are refetched only when the range changes. */
  async function fetchMessages(offset: number, end: number): Promise<MessageView[]> {
    const range = `${offset}-${end}`;
    if (cache?.range === range) return cache.messages;
    const messages: MessageView[] = [];
    for await (const page of api.pages('GET /api/sessions/:id/messages', {
      id,
      query: { offset, limit: PAGE_SIZE },
    })) {
      if (messages.push(...page) >= end - offset) break;
    }
    cache = { range, messages: messages.slice(0, end - offset) };
    return cache.messages;
  }

  const conversation = new Resource(
    async () => {
      const skipped = skipCount;
      const session = await api.call('GET /api/sessions/:id', { id });
      const end = Math.max(0, session.message_count - skipped);
      const offset = Math.max(0, end - PAGE_SIZE);
      const messages = await fetchMessages(offset, end);
      return { ...session, hasEarlier: offset > 0, messages };
    },
    { refresh: 'live' },
  );

  function showLatestMessages() {
    route.set({ back: undefined });
    void conversation.reload();
  }
</script>

<Page
  parent={{ title: 'Sessions', href: href('sessions') }}
  title={conversation.value?.agent ?? 'Session'}
  summary={id}
>
  <Loaded from={conversation}>
    {#snippet children({ agent, messages, hasEarlier, work_id })}
      <ScrollingLog>
        {#if hasEarlier}
          <Button href={href('sessions', id, { back: `${skipCount + PAGE_SIZE}` })}>Earlier messages</Button>
        {/if}
        {#each messages as message (message.id)}
          {const isAgent = $derived(message.role === 'assistant')}
          <MessageBubble
            author={isAgent ? agent : humanize(message.origin ?? 'user')}
            variant={isAgent ? 'agent' : 'prompt'}
            at={Date.parse(message.timestamp)}
          >
            {#snippet aside()}{#if isAgent}<WorkLink id={message.work_id} />{/if}{/snippet}
            {#if message.reasoning}<Reasoning messageId={message.id} text={message.reasoning} />{/if}
            <Prose text={message.content} as={isAgent ? 'markdown' : 'plain'} />
          </MessageBubble>
        {:else}
          <p class="muted">Nothing has been said yet.</p>
        {/each}
        {#if skipCount > 0}
          <Button href={href('sessions', id, { back: `${Math.max(0, skipCount - PAGE_SIZE)}` })}>
            Later messages
          </Button>
        {:else if work_id}
          {#key work_id}<ActiveTurn id={work_id} />{/key}
        {:else if messages.length > 0}
          <TurnError id={messages.at(-1)?.work_id ?? ''} />
        {/if}
      </ScrollingLog>
    {/snippet}
  </Loaded>
  {#if me.can('act') && (conversation.value || !conversation.error)}<Composer
      {id}
      isActive={conversation.value?.status === 'active'}
      onsent={showLatestMessages}
    />{/if}
</Page>
