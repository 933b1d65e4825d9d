<script lang="ts">
  import type { PlanView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import { api } from '../../data/api.ts';
  import { me } from '../../data/me.svelte.ts';
  import { Listing } from '../../data/resource.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import Empty from '../../ui/Empty.svelte';
  import Loaded from '../../ui/Loaded.svelte';
  import ScrollingLog from '../../work/conversation/ScrollingLog.svelte';
  import TurnError from '../sessions/TurnError.svelte';
  import SupervisorMessage from './SupervisorMessage.svelte';

  let { plan }: { plan: PlanView } = $props();
  let text = $state('');
  let form: HTMLElement | undefined = $state();

  const { agent, work_id: turn } = $derived(plan.supervisor);
  const history = new Listing(
    'GET /api/plans/:id/supervisor/messages',
    () => ({ id: plan.id, query: { limit: 100 } }),
    { refresh: 'live' },
  );

  async function send() {
    const message = text;
    await api.call('POST /api/plans/:id/supervisor/messages', { id: plan.id, body: { message } });
    if (text === message) text = '';
  }

  function sendOnEnter(event: KeyboardEvent) {
    if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form?.querySelector('button')?.click();
  }
</script>

{#if agent === null}
  <Empty title="Fixed rules supervise this plan">
    Name an agent as <code>supervisor</code> in <code>plan.toml</code> to have one that you can talk to.
  </Empty>
{:else}
  <Loaded from={history}>
    {#snippet children({ messages })}
      <ScrollingLog>
        {#each messages.toReversed() as message (message.id)}
          <SupervisorMessage {message} {agent} />
        {:else}
          <p class="muted">Nothing has been said yet. Replies and escalations wake {agent}, and so do you.</p>
        {/each}
        {#if turn}
          <p><Badge bare tone="running">{agent} is at work</Badge></p>
        {:else if messages[0]}
          <TurnError id={messages[0].work_id} />
        {/if}
      </ScrollingLog>
    {/snippet}
  </Loaded>
  {#if me.can('operate')}
    <div class="inline padded" bind:this={form}>
      <textarea
        class="grow"
        rows="2"
        aria-label="Message to the supervisor"
        placeholder="Write to the supervisor"
        bind:value={text}
        onkeydown={sendOnEnter}></textarea>
      <Button variant="primary" disabled={text.trim() === ''} onclick={send}>Send</Button>
    </div>
  {/if}
{/if}
