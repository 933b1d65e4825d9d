<script lang="ts">
  import type { ComparisonSummary } from '../../../runtime/extensions/evolution/results.ts';
  import { api } from '../../data/api.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import Notice from '../../ui/Notice.svelte';
  import { toast } from '../../ui/toasts.svelte.ts';
  import PromptDiff from './PromptDiff.svelte';
  import { CONCLUSION_BADGES } from './display.ts';

  interface Props {
    agent: string;
    version: string;
    replaces: string;
    isRollback: boolean;
    /** The latest comparison of `version` with `replaces`. */
    comparison: ComparisonSummary | undefined;
    onchange: () => unknown;
    onclose: () => void;
  }

  let { agent, version, replaces, isRollback, comparison, onchange, onclose }: Props = $props();
  const verb = $derived(isRollback ? 'Roll back' : 'Promote');

  async function onsubmit() {
    const body = { version, replaces };
    await api.call(`POST /api/evolution/agents/:id/${isRollback ? 'rollback' : 'promote'}`, {
      id: agent,
      body,
    });
    toast(`New jobs of ${agent} use version ${version}.`);
    await onchange();
  }
</script>

<Dialog
  title="{verb} {isRollback ? 'to' : ''} {version}?"
  submit={verb}
  danger={comparison?.conclusion === 'worse'}
  {onsubmit}
  {onclose}
>
  <p>
    This replaces the prompt of <strong>{agent}</strong> in the config file. New jobs get it, and running work
    keeps {replaces}.
  </p>
  {#if comparison}
    {const { tone, label } = $derived(CONCLUSION_BADGES[comparison.conclusion])}
    <Notice {tone}>
      {label}: it passed {comparison.candidate.passed} of {comparison.total}, against {comparison.baseline
        .passed} for
      {replaces}.
    </Notice>
  {:else if !isRollback}
    <Notice tone="parked">It has not been compared with {replaces}.</Notice>
  {/if}
  <PromptDiff {agent} from={replaces} to={version} />
</Dialog>
