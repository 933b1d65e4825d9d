<script lang="ts">
  import type { Question } from '../../runtime/operations/commands/questions.ts';
  import { api } from '../data/api.ts';
  import { me } from '../data/me.svelte.ts';
  import { escapeControls } from '../ui/format.ts';
  import SchemaForm from '../ui/SchemaForm.svelte';
  import { toast } from '../ui/toasts.svelte.ts';
  import WorkLink from './WorkLink.svelte';

  /** A question and the controls for its answer. The enclosing form calls `submit`. */
  let { question }: { question: Question } = $props();
  let form: SchemaForm | undefined = $state();

  /** Throws if the answer is incomplete or is refused. */
  export async function submit(): Promise<void> {
    const { id } = question;
    await api.call('POST /api/questions/:id', { id, body: { answer: form?.readValue() } });
    toast(`Answered ${id}.`);
  }
</script>

<div class="inline wrap small">
  {#each question.lineage as { id, name }, index (id)}
    {#if index > 0}<span class="muted">›</span>{/if}
    <span class="truncate"><WorkLink {id} {name} /></span>
  {/each}
</div>
<p>{escapeControls(question.text)}</p>
{#if me.can('act')}<SchemaForm bind:this={form} schema={question.schema} label="Answer" />{/if}

<style>
  p {
    font-size: 14px;
    white-space: pre-wrap;
    overflow-wrap: anywhere;
  }
</style>
