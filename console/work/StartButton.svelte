<script lang="ts">
  import Plus from '@lucide/svelte/icons/plus';
  import Button from '../ui/Button.svelte';
  import { openDialog } from '../ui/dialogs.svelte.ts';
  import StartDialog from './StartDialog.svelte';

  let { text = 'New run' }: { text?: string } = $props();
</script>

<Button variant="primary" icon={Plus} needs="act" onclick={() => openDialog(StartDialog, {})}>{text}</Button>
