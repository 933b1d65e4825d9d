<script lang="ts">
  import type { LoggedEvent } from '../../../runtime/operations/queries/events.ts';
  import Badge from '../../ui/Badge.svelte';
  import { formatClockTime, escapeControls } from '../../ui/format.ts';
  import NoteBody from './NoteBody.svelte';
  import { describeEvent } from './notes.ts';

  let { event }: { event: LoggedEvent } = $props();
  const note = $derived(describeEvent(event));
</script>

<div class="note stack small">
  <div class="line">
    <Badge bare tone={note.tone}>{note.title}</Badge>
    <span class="text muted">{escapeControls(note.text ?? '')}</span>
    <time class="muted">{formatClockTime(event.ts)}</time>
  </div>
  <NoteBody {note} />
</div>

<style>
  .note {
    gap: 6px;
  }

  .line {
    display: flex;
    align-items: start;
    gap: 8px;
    line-height: 20px;
  }

  .text {
    flex: 1;
    overflow-wrap: anywhere;
  }
</style>
