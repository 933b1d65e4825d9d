<script lang="ts">
  import type { Snippet } from 'svelte';
  import { MediaQuery } from 'svelte/reactivity';
  import type { Approval } from '../../../runtime/operations/commands/approvals.ts';
  import Card from '../../ui/Card.svelte';
  import Time from '../../ui/Time.svelte';
  import ApprovalForm from '../../work/ApprovalForm.svelte';

  let { approvals, ondecided, empty }: { approvals: Approval[]; ondecided: () => unknown; empty: Snippet } =
    $props();

  /** A touch has no preceding hover, so on a touch screen the layout is always frozen. */
  const isTouchScreen = new MediaQuery('(hover: none)');
  let isHovered = $state(false);
  let previous: Approval[] = [];

  /** While the layout is frozen, every card keeps its position and size, and new cards are appended. */
  let cards = $derived.by(() => {
    const kept = isHovered || isTouchScreen.current ? previous : [];
    const added = approvals.filter(({ id }) => !kept.some((card) => card.id === id));
    return (previous = [...kept, ...added]);
  });

  async function reload() {
    await ondecided();
    if (isTouchScreen.current) cards = previous = approvals;
  }
</script>

<!-- svelte-ignore a11y_no_static_element_interactions -->
<div
  class="list stack padded"
  onpointerenter={({ pointerType }) => (isHovered = pointerType !== 'touch')}
  onpointerleave={() => (isHovered = false)}
>
  {#each cards as approval (approval.id)}
    <Card title="{approval.tool} {approval.id}">
      {#snippet actions()}<span class="muted"><Time at={approval.requested_at_unix_ms} /></span>{/snippet}
      <div class="padded">
        <ApprovalForm
          {approval}
          isClosed={!approvals.some(({ id }) => id === approval.id)}
          ondecided={reload}
        />
      </div>
    </Card>
  {/each}
</div>
{#if approvals.length === 0}{@render empty()}{/if}

<style>
  .list {
    width: min(100%, 860px);
    margin: 0 auto;
  }

  .list:empty {
    display: none;
  }
</style>
