<script lang="ts">
  import { api } from '../../data/api.ts';
  import Button from '../../ui/Button.svelte';
  import Prose from '../../ui/Prose.svelte';

  /** Shows the message preview of an event, and fetches the full text on demand. */
  interface Props {
    preview: { text: string; truncated?: boolean; messageId?: number };
    as?: 'plain' | 'markdown';
  }

  let { preview, as = 'plain' }: Props = $props();
  let fullText = $state<string>();

  async function loadFullText() {
    fullText = (await api.call('GET /api/messages/:id', { id: `${preview.messageId}` })).content;
  }
</script>

<Prose text={fullText ?? preview.text} {as} />
{#if preview.truncated && fullText === undefined}<div>
    <Button onclick={loadFullText}>Show all</Button>
  </div>{/if}
