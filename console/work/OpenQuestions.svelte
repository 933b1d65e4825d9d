<script lang="ts">
  import { Listing } from '../data/resource.svelte.ts';
  import QuestionCard from './QuestionCard.svelte';

  /** A form for each of the oldest open questions below the item `under`. */
  let { under }: { under: string } = $props();
  const listing = new Listing('GET /api/questions', () => ({ query: { under, limit: 5 } }), {
    refresh: 'live',
  });
</script>

{#each listing.value?.questions ?? [] as question (question.id)}
  <QuestionCard {question} onanswered={() => listing.reload()} />
{/each}
