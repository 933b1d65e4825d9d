<script lang="ts">
  import type { Question } from '../../runtime/operations/commands/questions.ts';
  import { getErrorMessage } from '../data/api.ts';
  import Button from '../ui/Button.svelte';
  import Card from '../ui/Card.svelte';
  import Notice from '../ui/Notice.svelte';
  import Time from '../ui/Time.svelte';
  import QuestionForm from './QuestionForm.svelte';

  let { question, onanswered }: { question: Question; onanswered: () => unknown } = $props();
  let form: QuestionForm | undefined = $state();
  let error = $state<string>();
  let isBusy = $state(false);

  async function handleSubmit(event: SubmitEvent) {
    event.preventDefault();
    isBusy = true;
    error = undefined;
    try {
      await form?.submit();
      await onanswered();
    } catch (thrown) {
      error = getErrorMessage(thrown);
    } finally {
      isBusy = false;
    }
  }
</script>

<Card title="Question {question.id}">
  {#snippet actions()}<span class="muted"><Time at={question.asked_at_unix_ms} /></span>{/snippet}
  <form
    class="stack padded"
    aria-label="Answer {question.id}"
    onsubmit={handleSubmit}
    oninput={() => (error = undefined)}
  >
    <QuestionForm bind:this={form} {question} />
    {#if error}<Notice tone="failed">{error}</Notice>{/if}
    <div class="buttons inline">
      <Button type="submit" variant="primary" needs="act" disabled={isBusy}>Answer</Button>
    </div>
  </form>
</Card>

<style>
  .buttons {
    justify-content: end;
  }
</style>
