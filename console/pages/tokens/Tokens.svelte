<script lang="ts">
  import KeyRound from '@lucide/svelte/icons/key-round';
  import Plus from '@lucide/svelte/icons/plus';
  import type { TokenView } from '../../../runtime/extensions/tokens/views.ts';
  import { Listing } from '../../data/resource.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import { formatCost } from '../../ui/format.ts';
  import LoadedTable from '../../ui/LoadedTable.svelte';
  import Page from '../../ui/Page.svelte';
  import Time from '../../ui/Time.svelte';
  import NewToken from './NewToken.svelte';
  import RevokeDialog from './RevokeDialog.svelte';

  const listing = new Listing('GET /api/tokens', () => ({}), { refresh: 3000 });
  const ondone = () => listing.reload();

  function describeScope({ role, agents = [], workflows = [], job_budget_usd }: TokenView): string {
    if (role !== 'client') return role === 'viewer' ? 'Reads everything' : 'Everything';
    const names = [...agents, ...workflows.map((name) => `workflow ${name}`)];
    return names.join(', ') + (job_budget_usd === undefined ? '' : ` · ${formatCost(job_budget_usd)} a job`);
  }
</script>

<Page title="Tokens">
  {#snippet actions()}
    <Button variant="primary" needs="operate" icon={Plus} onclick={() => openDialog(NewToken, { ondone })}>
      New token
    </Button>
  {/snippet}
  <LoadedTable
    label="Tokens"
    from={listing}
    items={({ tokens }) => tokens}
    columns={[
      ['Name', 'capped'],
      'Role',
      ['Reach', 'fill wide'],
      ['Spent today', 'number wide'],
      ['Live', 'number'],
      ['Last used', 'wide'],
      '',
    ]}
    key={({ name }) => name}
  >
    {#snippet cells(token)}
      {const isRevoked = $derived(token.revoked_at_unix_ms !== undefined)}
      <td class={['capped mono', { muted: isRevoked }]} title={token.name}>{token.name}</td>
      <td>
        {#if isRevoked}<Badge tone="cancelled">revoked {token.role}</Badge>{:else}<Badge>
            {token.role}
          </Badge>{/if}
      </td>
      <td class="fill wide">{isRevoked ? '–' : describeScope(token)}</td>
      <td class="number wide">
        {formatCost(token.usd_today)}
        {#if token.role === 'client'}<span class="muted">of {formatCost(token.daily_budget_usd)}</span>{/if}
      </td>
      <td class="number">{token.live ?? '–'}</td>
      <td class="wide">
        {#if token.used_at_unix_ms}<Time at={token.used_at_unix_ms} />{:else}<span class="muted">
            never
          </span>{/if}
      </td>
      <td>
        {#if !isRevoked || token.live}
          <Button
            variant="ghost"
            label={isRevoked ? `Kill work of ${token.name}` : `Revoke ${token.name}`}
            onclick={() => openDialog(RevokeDialog, { token, ondone })}
          >
            {isRevoked ? 'Kill work' : 'Revoke'}
          </Button>
        {/if}
      </td>
    {/snippet}
    {#snippet empty()}
      <Empty title="No named tokens" icon={KeyRound}>
        Give each script or person a token of their own, which you can limit and revoke.
      </Empty>
    {/snippet}
  </LoadedTable>
</Page>
