<script lang="ts">
  import { untrack } from 'svelte';
  import { api } from '../../data/api.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import Field from '../../ui/Field.svelte';
  import type { MemoryItem } from './memories.ts';

  let {
    memory,
    onchange,
    onclose,
  }: { memory: MemoryItem; onchange: () => Promise<unknown>; onclose: () => void } = $props();
  const body = $state(
    untrack(() => ({ content: memory.content, category: memory.category, version: memory.version })),
  );

  const save = () => api.call('PATCH /api/memory/:id', { id: String(memory.id), body }).finally(onchange);
</script>

<Dialog title="Edit memory {memory.id}" submit="Save" onsubmit={save} {onclose}>
  <Field label="Text"><textarea bind:value={body.content} rows="8" dir="auto" required></textarea></Field>
  <Field label="Category"><input bind:value={body.category} /></Field>
</Dialog>
