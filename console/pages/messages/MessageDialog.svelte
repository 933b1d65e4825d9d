<script lang="ts">
  import type { DeliveryView } from '../../../runtime/operations/queries/deliveries.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import { humanize } from '../../ui/format.ts';
  import Notice from '../../ui/Notice.svelte';
  import Prose from '../../ui/Prose.svelte';

  type Props = Pick<DeliveryView, 'kind' | 'preview' | 'reason'> & { onclose: () => void };
  let { kind, preview, reason, onclose }: Props = $props();
</script>

<Dialog title={humanize(kind)} {onclose}>
  <Prose text={preview} />
  {#if reason}<Notice tone="failed">{reason}</Notice>{/if}
</Dialog>
