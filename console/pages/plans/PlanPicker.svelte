<script lang="ts">
  import type { Row } from '../../../runtime/operations/queries/rows.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import { getPlanName } from './display.ts';

  /** Selects the plan id in the URL. `noneLabel` adds an option that selects no plan. */
  let { plans, noneLabel }: { plans: Row[]; noneLabel?: string } = $props();
</script>

<select
  aria-label="Plan"
  value={route.id ?? ''}
  onchange={(event) => route.go(href(route.page, event.currentTarget.value))}
>
  {#if noneLabel}<option value="">{noneLabel}</option>{/if}
  {#each plans as plan (plan.id)}<option value={plan.id}>{plan.id} {getPlanName(plan)}</option>{/each}
  {#if route.id && !plans.some(({ id }) => id === route.id)}<option value={route.id}>{route.id}</option>{/if}
</select>

<style>
  select {
    max-width: min(260px, 32vw);
  }
</style>
