<script lang="ts">
  import type { NodeRow, NodeState } from '../../../runtime/extensions/nodes/view.ts';
  import { api } from '../../data/api.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import Card from '../../ui/Card.svelte';
  import { confirm } from '../../ui/dialogs.svelte.ts';
  import { formatCount, pluralize, humanize } from '../../ui/format.ts';
  import Time from '../../ui/Time.svelte';
  import type { Tone } from '../../ui/tones.ts';
  import State from '../../work/State.svelte';
  import WorkLink from '../../work/WorkLink.svelte';
  import Meter from './Meter.svelte';

  let { node, onchange }: { node: NodeRow; onchange: () => Promise<void> } = $props();

  const TONES: Record<NodeState, Tone> = {
    ready: 'succeeded',
    draining: 'parked',
    drained: 'parked',
    unreachable: 'stopping',
    lost: 'failed',
    stopped: 'cancelled',
  };
  const formatGibibytes = (bytes: number) => (bytes / 2 ** 30).toFixed(1);

  const hasEnded = $derived(node.state === 'lost' || node.state === 'stopped');
  const itemCount = $derived(node.runs + node.commands);

  async function sendCommand(action: 'drain' | 'resume' | 'forget') {
    await api.call(`POST /api/nodes/:id/${action}`, { id: node.name });
    await onchange();
  }

  const confirmForget = () =>
    confirm({
      title: `Forget ${node.name}?`,
      text:
        itemCount > 0
          ? `The kill of ${pluralize(itemCount, 'item')} waits for this node. Forgetting it ends the wait, with no proof that its processes are gone.`
          : 'It leaves this list, and is back if it joins again.',
      submit: 'Forget',
      onsubmit: () => sendCommand('forget'),
    });
</script>

<Card title={node.name}>
  {#snippet actions()}
    <Badge tone={TONES[node.state]}>{humanize(node.state)}</Badge>
    {#if hasEnded}
      <Button needs="operate" onclick={confirmForget}>Forget</Button>
    {:else if node.drain}
      <Button needs="operate" onclick={() => sendCommand('resume')}>Resume</Button>
    {:else}
      <Button needs="operate" onclick={() => sendCommand('drain')}>Drain</Button>
    {/if}
  {/snippet}

  <div class="stack padded">
    <div class="inline wrap">
      {#each Object.entries(node.labels ?? {}) as [key, value] (key)}<Badge>{key}={value}</Badge>{/each}
      <span class="small muted">
        {#if node.last_seen_unix_ms}
          Version {node.version} · seen <Time at={node.last_seen_unix_ms} />
        {:else}
          NATS has no record of this node.
        {/if}
      </span>
    </div>

    {#if !hasEnded && node.slots}
      {const { slots = 1, slots_used, load = 0, cores = 1 } = $derived(node)}
      {const { memory_used_bytes: used = 0, memory_total_bytes: total = 1 } = $derived(node)}
      <div class="meters">
        <Meter label="Slots" used={slots_used} total={slots} text="{slots_used} of {slots}" />
        <Meter label="Load, {pluralize(cores, 'core')}" used={load} total={cores} text={load.toFixed(2)} />
        <Meter
          label="Memory, GiB"
          {used}
          {total}
          text="{formatGibibytes(used)} of {formatGibibytes(total)}"
        />
      </div>
    {/if}

    {#each node.work as row (row.id)}
      <div class="inline">
        <span class="grow truncate"><WorkLink id={row.id} name={row.name} /></span>
        <State {row} bare />
      </div>
    {:else}
      <p class="muted">
        {node.state === 'lost'
          ? 'Commands may be left on it. It ends them when it is back.'
          : 'No work here.'}
      </p>
    {/each}
    {#if itemCount > node.work.length}<p class="muted">
        And {formatCount(itemCount - node.work.length)} more.
      </p>{/if}
  </div>
</Card>

<style>
  .meters {
    display: flex;
    gap: 16px;
  }
</style>
