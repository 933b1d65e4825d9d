<script lang="ts">
  /** A definition list. Falsy values other than 0 are omitted. */
  let { facts }: { facts: Record<string, string | number | null | undefined | false> } = $props();
</script>

<dl>
  {#each Object.entries(facts).filter(([, value]) => value || value === 0) as [name, value] (name)}
    <dt class="muted">{name}</dt>
    <dd>{value}</dd>
  {/each}
</dl>

<style>
  dl {
    display: grid;
    grid-template-columns: max-content minmax(0, 1fr);
    gap: 5px 20px;
    overflow-wrap: anywhere;
  }
</style>
