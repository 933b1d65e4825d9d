<script lang="ts">
  import MessageCircleQuestionMark from '@lucide/svelte/icons/message-circle-question-mark';
  import { Listing } from '../../data/resource.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import { formatCount } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Page from '../../ui/Page.svelte';
  import QuestionCard from '../../work/QuestionCard.svelte';

  const listing = new Listing('GET /api/questions', () => ({ query: { limit: 20 } }), { refresh: 'live' });
</script>

<Page title="Questions" summary={listing.value && `${formatCount(listing.value.total)} waiting`}>
  <Loaded from={listing}>
    {#snippet children({ questions })}
      {#if questions.length === 0}
        <Empty icon={MessageCircleQuestionMark} title="No question waits for an answer">
          Workflows ask with <code>fromQuestion</code>, and agents with the <code>ask_user</code> tool.
        </Empty>
      {:else}
        <div class="list stack padded">
          {#each questions as question (question.id)}
            <QuestionCard {question} onanswered={() => listing.reload()} />
          {/each}
        </div>
      {/if}
    {/snippet}
  </Loaded>
</Page>

<style>
  .list {
    width: min(100%, 860px);
    margin: 0 auto;
  }
</style>
