<script lang="ts">
  import { api } from '../data/api.ts';
  import { Resource } from '../data/resource.svelte.ts';
  import Dialog from '../ui/Dialog.svelte';
  import Loaded from '../ui/Loaded.svelte';
  import QuestionForm from './QuestionForm.svelte';

  let { id, onclose }: { id: string; onclose: () => void } = $props();
  const resource = new Resource(() => api.call('GET /api/questions/:id', { id }), { refresh: 'live' });
  let form: QuestionForm | undefined = $state();
</script>

<Dialog
  title="Question {id}"
  submit={resource.value?.state === 'open' ? 'Answer' : undefined}
  onsubmit={() => form?.submit()}
  {onclose}
>
  <Loaded from={resource}>
    {#snippet children(question)}
      {#if question.state === 'open'}
        <QuestionForm bind:this={form} {question} />
      {:else}
        <p>It no longer waits: it was {question.state}.</p>
      {/if}
    {/snippet}
  </Loaded>
</Dialog>
