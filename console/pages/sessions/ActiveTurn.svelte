<script lang="ts">
  import { untrack } from 'svelte';
  import { live } from '../../data/live.svelte.ts';
  import Actions from '../../work/Actions.svelte';
  import StreamingReply from '../../work/conversation/StreamingReply.svelte';
  import { EventTail } from '../../work/conversation/tail.svelte.ts';
  import { isAwaitingApproval, isOpenQuestion } from '../../work/display.ts';
  import OpenQuestions from '../../work/OpenQuestions.svelte';
  import State from '../../work/State.svelte';
  import WorkLink from '../../work/WorkLink.svelte';

  /** The running turn: its partial reply, its pending approval and questions, and its action buttons. */
  let { id }: { id: string } = $props();
  const tail = untrack(() => new EventTail(id));
  const turn = $derived(live.get(id));
  const pendingApproval = $derived(
    live.rows.find((row) => row.root === turn?.root && isAwaitingApproval(row)),
  );
  const hasQuestion = $derived(live.rows.some((row) => row.root === turn?.root && isOpenQuestion(row)));
</script>

<StreamingReply text={tail.draft} />
{#if turn && hasQuestion}<OpenQuestions under={turn.root} />{/if}
{#each [turn, pendingApproval].filter((row) => row !== undefined) as row (row.id)}
  <div class="inline wrap">
    <State {row} />
    <span class="grow small"><WorkLink id={row.id} /></span>
    <Actions {row} compact={row === turn} />
  </div>
{/each}
