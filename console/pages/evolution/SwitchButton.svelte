<script lang="ts">
  import type { EvolutionDashboard } from '../../../runtime/extensions/evolution/views.ts';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import SwitchDialog from './SwitchDialog.svelte';

  let {
    agent,
    view,
    version,
    onchange,
  }: { agent: string; view: EvolutionDashboard; version: string; onchange: () => unknown } = $props();

  /** True if `version` was first activated earlier than `view.active` was. */
  const isRollback = $derived.by(() => {
    const findFirstUse = (target: string) =>
      view.history.findLastIndex((change) => change.version === target);
    return findFirstUse(version) > findFirstUse(view.active);
  });
  const comparison = $derived(
    view.comparisons.find(
      ({ baseline, candidate }) => baseline.version === view.active && candidate.version === version,
    ),
  );
</script>

<Button
  onclick={() =>
    openDialog(SwitchDialog, { agent, version, replaces: view.active, isRollback, comparison, onchange })}
>
  {isRollback ? 'Roll back' : 'Promote'}
</Button>
