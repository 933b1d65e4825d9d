<script lang="ts">
  import Pencil from '@lucide/svelte/icons/pencil';
  import Trash from '@lucide/svelte/icons/trash';
  import { api } from '../../data/api.ts';
  import { href } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import { confirm, openDialog } from '../../ui/dialogs.svelte.ts';
  import Time from '../../ui/Time.svelte';
  import EditMemory from './EditMemory.svelte';
  import { type MemoryItem, splitByHighlights } from './memories.ts';

  let { memory, onchange }: { memory: MemoryItem; onchange: () => Promise<unknown> } = $props();

  function confirmDelete() {
    const { id, owner, version } = memory;
    confirm({
      title: `Delete memory ${id}?`,
      text: `Agents that work for ${owner ?? 'the operator'} will no longer find it. This cannot be undone.`,
      submit: 'Delete',
      onsubmit: () =>
        api.call('DELETE /api/memory/:id', { id: String(id), query: { version } }).finally(onchange),
    });
  }
</script>

<li>
  <div class="grow">
    <p dir="auto">
      {#each splitByHighlights(memory) as { text, isMatch }, index (index)}{#if isMatch}<mark>
            {text}
          </mark>{:else}{text}{/if}{/each}
    </p>
    <div class="inline wrap small muted">
      <Badge>{memory.category}</Badge>
      <span>{memory.owner ?? 'Operator'}</span>·
      <a href={href('lineage', memory.work_id)}>{memory.agent ?? 'Direct call'} {memory.work_id}</a>·
      <Time at={memory.created_at_unix_ms} />
      {#if memory.edited_at_unix_ms}· <span>edited <Time at={memory.edited_at_unix_ms} /></span>{/if}
    </div>
  </div>
  <Button
    variant="ghost"
    icon={Pencil}
    label="Edit"
    needs="act"
    onclick={() => openDialog(EditMemory, { memory, onchange })}
  />
  <Button variant="ghost" icon={Trash} label="Delete" needs="act" onclick={confirmDelete} />
</li>

<style>
  li {
    display: flex;
    align-items: flex-start;
    gap: 4px;
    padding: 12px var(--gutter);
    border-bottom: 1px solid var(--line);
    overflow-wrap: anywhere;
  }

  p {
    max-width: 110ch;
    margin-bottom: 6px;
    white-space: pre-wrap;
  }

  mark {
    border-radius: 2px;
    background: color-mix(in srgb, var(--accent) 24%, transparent);
    color: inherit;
  }
</style>
