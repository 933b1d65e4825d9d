<script lang="ts">
  import PenLine from '@lucide/svelte/icons/pen-line';
  import Sparkles from '@lucide/svelte/icons/sparkles';
  import type { EvolutionDashboard } from '../../../runtime/extensions/evolution/views.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import Card from '../../ui/Card.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import { escapeControls, humanize } from '../../ui/format.ts';
  import Notice from '../../ui/Notice.svelte';
  import Table from '../../ui/Table.svelte';
  import Time from '../../ui/Time.svelte';
  import WorkLink from '../../work/WorkLink.svelte';
  import CompareDialog from './CompareDialog.svelte';
  import DraftDialog from './DraftDialog.svelte';
  import { fetchPrompt } from './prompts.ts';
  import SwitchButton from './SwitchButton.svelte';
  import WriteDialog from './WriteDialog.svelte';

  let { agent, view, onchange }: { agent: string; view: EvolutionDashboard; onchange: () => unknown } =
    $props();
  const { active, draft, cases } = $derived(view);

  const openWriteDialog = async (from: string) =>
    openDialog(WriteDialog, { agent, from, prompt: await fetchPrompt(agent, from), onchange });
</script>

<Card title="Versions">
  {#snippet actions()}
    <Button icon={PenLine} onclick={() => openWriteDialog(active)}>Write</Button>
    <Button icon={Sparkles} onclick={() => openDialog(DraftDialog, { agent, onchange })}>Draft</Button>
  {/snippet}
  {#if draft?.error}
    <Notice tone="parked" banner>
      The draft <WorkLink id={draft.run} /> gave no prompt. {escapeControls(draft.error)}
    </Notice>
  {:else if draft && !draft.version}
    <Notice tone="running" banner><WorkLink id={draft.run} /> is drafting a prompt.</Notice>
  {:else if draft?.version && view.versions.find(({ version }) => version === draft.version)?.origin !== 'drafted'}
    <Notice banner>
      The draft <WorkLink id={draft.run} /> came out the same as version {draft.version}.
    </Notice>
  {/if}
  <Table
    label="Versions"
    columns={['Version', ['Prompt', 'fill wide'], ['Origin', 'wide'], ['Added', 'number wide'], '']}
    items={view.versions}
    key={({ version }) => version}
  >
    {#snippet cells({ version, preview, origin, created_at_unix_ms })}
      <td><code>{version}</code></td>
      <td class="fill wide muted">{escapeControls(preview) || 'No prompt'}</td>
      <td class="wide muted">{humanize(origin)}</td>
      <td class="number wide muted"><Time at={created_at_unix_ms} /></td>
      <td>
        <span class="buttons inline">
          {#if version === active}
            <Badge tone="succeeded">In use</Badge>
          {:else}
            <Button
              onclick={() => openDialog(CompareDialog, { agent, active, version, caseCount: cases.length })}
            >
              Compare
            </Button>
            <SwitchButton {agent} {view} {version} {onchange} />
          {/if}
          <Button
            variant="ghost"
            icon={PenLine}
            label="Write a version from {version}"
            onclick={() => openWriteDialog(version)}
          />
        </span>
      </td>
    {/snippet}
  </Table>
</Card>

<style>
  .buttons {
    justify-content: end;
  }
</style>
