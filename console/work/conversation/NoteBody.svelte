<script lang="ts">
  import Facts from '../../ui/Facts.svelte';
  import Prose from '../../ui/Prose.svelte';
  import type { EventNote } from './note-types.ts';

  let { note }: { note: EventNote } = $props();
</script>

{#if note.facts}<Facts facts={note.facts} />{/if}
{#if note.output}<Prose as="code" text={note.output} />{/if}
