<script lang="ts">
  import Facts from '../ui/Facts.svelte';

  let { values }: { values: Record<string, unknown> } = $props();
  const facts = $derived(
    Object.fromEntries(Object.entries(values).map(([name, value]) => [name, JSON.stringify(value, null, 1)])),
  );
</script>

<div class="padded mono"><Facts {facts} /></div>
