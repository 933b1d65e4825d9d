<script lang="ts">
  import Timer from '@lucide/svelte/icons/timer';
  import { now } from '../../data/clock.ts';
  import { live } from '../../data/live.svelte.ts';
  import { me } from '../../data/me.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import Card from '../../ui/Card.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import { formatDateTime } from '../../ui/format.ts';
  import State from '../../work/State.svelte';
  import WorkLink from '../../work/WorkLink.svelte';
  import { formatCountdown, formatEvent, type RunSnapshot, type Workflow } from './display.ts';
  import EventDialog from './EventDialog.svelte';

  /** What can cause the next transition of run `id`: an invocation, a timer or an external event. */
  interface Props {
    id: string;
    snapshot: RunSnapshot;
    workflow: Workflow | undefined;
    onsent: () => unknown;
  }

  let { id, snapshot, workflow, onsent }: Props = $props();
  const { invocations, timers, accepts } = $derived(snapshot);

  function openEventDialog(type: string) {
    const schema = workflow?.events.find((event) => event.type === type)?.schema ?? null;
    openDialog(EventDialog, { id, type, schema, onsent });
  }
</script>

{#if invocations.length + timers.length + accepts.length > 0}
  <Card title="Waiting for">
    <div class="padded stack">
      {#each invocations as { id: actorId, name, work_id } (actorId)}
        {const row = $derived(work_id && live.get(work_id))}
        <div class="inline">
          <span class="grow truncate">
            {#if work_id}<WorkLink id={work_id} {name} />{:else}{name}{/if}
          </span>
          {#if row}<State {row} bare />{/if}
        </div>
      {/each}
      {#each timers as timer, index (index)}
        <div class="inline" title={formatDateTime(timer.due_at_unix_ms)}>
          <Timer />
          <span class="grow truncate mono">{formatEvent(workflow?.chart, timer.event)}</span>
          <span class="number" role="timer">{formatCountdown(timer, now())}</span>
        </div>
      {/each}
      {#if accepts.length > 0}
        <div class="inline wrap" role="group" aria-label="Events">
          {#each accepts as type (type)}
            {#if me.can('act')}
              <Button onclick={() => openEventDialog(type)}>{type}</Button>
            {:else}
              <Badge>{type}</Badge>
            {/if}
          {/each}
        </div>
      {/if}
    </div>
  </Card>
{/if}

<style>
  .stack {
    gap: 8px;
  }
</style>
