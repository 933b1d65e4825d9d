<script lang="ts">
  import type { PromptChange } from '../../../runtime/extensions/evolution/prompts.ts';
  import Card from '../../ui/Card.svelte';
  import Table from '../../ui/Table.svelte';
  import Time from '../../ui/Time.svelte';

  let { history }: { history: PromptChange[] } = $props();

  const CAUSES = { configured: 'Set in the config', promoted: 'Promoted', rolled_back: 'Rolled back' };
</script>

<Card title="History">
  <Table
    label="History"
    columns={['Version', ['Change', 'fill'], ['When', 'number']]}
    items={history}
    key={({ id }) => id}
  >
    {#snippet cells({ version, cause, at_unix_ms })}
      <td><code>{version}</code></td>
      <td class="fill">{CAUSES[cause]}</td>
      <td class="number muted"><Time at={at_unix_ms} /></td>
    {/snippet}
  </Table>
</Card>
