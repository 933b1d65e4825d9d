<script lang="ts" generics="Value">
  import type { Snippet } from 'svelte';
  import type { Loadable } from '../data/resource.svelte.ts';
  import Button from './Button.svelte';
  import Empty from './Empty.svelte';
  import Notice from './Notice.svelte';

  let { from, children }: { from: Loadable<Value>; children: Snippet<[Value]> } = $props();
</script>

{#snippet action()}<Button onclick={() => from.reload()}>Try again</Button>{/snippet}

{#if from.value !== undefined}
  {#if from.error}<Notice tone="failed" banner {action}>{from.error}</Notice>{/if}
  {@render children(from.value)}
  {#if from.next || from.previous}
    <div class="pager inline">
      <Button disabled={!from.previous} onclick={from.previous}>Previous</Button>
      <Button disabled={!from.next} onclick={from.next}>Next</Button>
    </div>
  {/if}
{:else if from.error}
  <Empty title="This could not be loaded" {action}>{from.error}</Empty>
{:else}
  <div class="loading stack padded" role="status" aria-label="Loading"><i></i><i></i><i></i></div>
{/if}

<style>
  .pager {
    flex: none;
    justify-content: end;
    padding: 10px var(--gutter);
  }

  /* The animation delay hides the skeleton if the response is fast. */
  .loading {
    animation: appear 0.3s 0.2s backwards;
  }

  i {
    width: 60%;
    height: 12px;
    border-radius: 6px;
    background: var(--hover);
  }

  i:nth-child(2) {
    width: 40%;
  }

  @keyframes appear {
    from {
      opacity: 0;
    }
  }
</style>
