<script lang="ts">
  import Pencil from '@lucide/svelte/icons/pencil';
  import Plus from '@lucide/svelte/icons/plus';
  import Trash from '@lucide/svelte/icons/trash';
  import type { Case } from '../../../runtime/extensions/evolution/cases.ts';
  import { api } from '../../data/api.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import Card from '../../ui/Card.svelte';
  import { confirm, openDialog } from '../../ui/dialogs.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import { escapeControls } from '../../ui/format.ts';
  import Table from '../../ui/Table.svelte';
  import WorkLink from '../../work/WorkLink.svelte';
  import CaseDialog from './CaseDialog.svelte';
  import { describeExpectations, VERDICT_BADGES } from './display.ts';

  let { agent, cases, onchange }: { agent: string; cases: Case[]; onchange: () => unknown } = $props();

  const confirmDelete = ({ id, name, version }: Case) =>
    confirm({
      title: 'Delete this case?',
      text: `“${name}” and its recording are deleted. Past comparisons keep its results.`,
      submit: 'Delete',
      onsubmit: () =>
        api.call('DELETE /api/evolution/cases/:id', { id: String(id), query: { version } }).finally(onchange),
    });
</script>

<Card title="Cases">
  {#snippet actions()}
    <Button icon={Plus} onclick={() => openDialog(CaseDialog, { agent, onchange })}>Save a run</Button>
  {/snippet}
  <Table
    label="Cases"
    columns={[['Case', 'fill'], ['Expected', 'wide'], 'Saved run', ['Recorded calls', 'number wide'], '']}
    items={cases}
    key={({ id }) => id}
  >
    {#snippet cells(savedCase)}
      {const expected = $derived(escapeControls(describeExpectations(savedCase.expectations)))}
      <td class="fill">{escapeControls(savedCase.name)}</td>
      <td class="capped wide muted" title={expected}>{expected}</td>
      <td>
        <span class="inline">
          <Badge
            bare
            {...VERDICT_BADGES[savedCase.original.verdict]}
            title={savedCase.original.reason}
          /><WorkLink id={savedCase.run} />
        </span>
      </td>
      <td class="number wide muted">{savedCase.calls}</td>
      <td class="number">
        <Button
          variant="ghost"
          icon={Pencil}
          label="Edit {savedCase.name}"
          onclick={() => openDialog(CaseDialog, { agent, savedCase, onchange })}
        />
        <Button
          variant="ghost"
          icon={Trash}
          label="Delete {savedCase.name}"
          onclick={() => confirmDelete(savedCase)}
        />
      </td>
    {/snippet}
    {#snippet empty()}
      <Empty title="No cases yet">
        Save runs that went wrong, and some that went right, each with what you expect of it.
      </Empty>
    {/snippet}
  </Table>
</Card>
