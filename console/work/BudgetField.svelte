<script lang="ts">
  import Field from '../ui/Field.svelte';

  let { value = $bindable() }: { value: number | null } = $props();
</script>

<Field label="Budget in US dollars" hint="For it and all that it starts. Leave it empty for the default.">
  <input type="number" min="0" step="any" bind:value />
</Field>
