<script lang="ts">
  import { me } from '../data/me.svelte.ts';
  import Field from '../ui/Field.svelte';

  let { value = $bindable() }: { value: string } = $props();
  const hint = $derived(
    me.example
      ? 'No language model is in use. The example is scripted, but its agents and commands are real.'
      : undefined,
  );
</script>

<Field label="Agent" {hint}>
  <select bind:value>
    {#each me.agents as { name, model } (name)}<option value={name}>{name} ({model})</option>{/each}
  </select>
</Field>
