<script lang="ts">
  import type { LoggedEvent } from '../../../runtime/operations/queries/events.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import { formatDateTime } from '../../ui/format.ts';
  import Prose from '../../ui/Prose.svelte';
  import NoteBody from '../../work/conversation/NoteBody.svelte';
  import { describeEvent } from '../../work/conversation/notes.ts';

  let { event, onclose }: { event: LoggedEvent; onclose: () => void } = $props();
  const note = $derived(describeEvent(event));
  const sourceFacts = $derived({
    When: formatDateTime(event.ts),
    Attempt: event.attempt,
    Agent: event.taskId && event.agentId,
    Lane: event.laneNumber,
    Task: event.taskId,
    Repository: event.repoId,
  });
</script>

<Dialog title="{event.workId}: {note.title}" {onclose}>
  {#if note.text}<Prose text={note.text} />{/if}
  <NoteBody note={{ ...note, facts: { ...sourceFacts, ...note.facts } }} />
</Dialog>
