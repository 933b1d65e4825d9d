<script lang="ts">
  import Play from '@lucide/svelte/icons/play';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import type { Workflow } from './display.ts';
  import StartWorkflowDialog from './StartWorkflowDialog.svelte';

  let { workflow }: { workflow: Workflow } = $props();
</script>

<Button
  variant="primary"
  icon={Play}
  needs="act"
  onclick={() => openDialog(StartWorkflowDialog, { workflow })}
>
  Start
</Button>
