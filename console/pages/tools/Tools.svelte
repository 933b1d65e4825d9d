<script lang="ts">
  import Plug from '@lucide/svelte/icons/plug';
  import { api } from '../../data/api.ts';
  import { me } from '../../data/me.svelte.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Badge from '../../ui/Badge.svelte';
  import Button from '../../ui/Button.svelte';
  import Card from '../../ui/Card.svelte';
  import { openDialog } from '../../ui/dialogs.svelte.ts';
  import Empty from '../../ui/Empty.svelte';
  import Loaded from '../../ui/Loaded.svelte';
  import Page from '../../ui/Page.svelte';
  import Search from '../../ui/Search.svelte';
  import Table from '../../ui/Table.svelte';
  import ConnectDialog from './ConnectDialog.svelte';
  import Servers from './Servers.svelte';
  import ToolDetail from './ToolDetail.svelte';

  const catalog = new Resource(() => api.call('GET /mcp/v1/tools/list'), { refresh: 3000 });
  const searchText = $derived((route.query.q ?? '').toLowerCase());
  const matchesSearch = ({ name, description }: { name: string; description: string }) =>
    `${name} ${description}`.toLowerCase().includes(searchText);
</script>

<Page title={route.id || 'Tools'} parent={route.id ? { title: 'Tools', href: href('tools') } : undefined}>
  {#snippet actions()}
    <Button icon={Plug} onclick={() => openDialog(ConnectDialog, {})}>Connect a client</Button>
  {/snippet}
  <Loaded from={catalog}>
    {#snippet children({ tools })}
      <div class="stack padded">
        {#if route.id}
          <ToolDetail tool={tools.find(({ name }) => name === route.id)} />
        {:else}
          {#if me.role !== 'client'}<Servers />{/if}
          <Card title="Tools">
            {#snippet actions()}<Search label="Search tools" />{/snippet}
            <Table
              label="Tools"
              columns={[['Name', 'capped'], ['From', 'wide'], ['Description', 'fill wide'], 'Use']}
              items={tools.filter(matchesSearch)}
              key={({ name }) => name}
            >
              {#snippet cells(tool)}
                <td class="capped"><a class="mono" href={href('tools', tool.name)}>{tool.name}</a></td>
                <td class="wide muted">{tool.server ?? 'built in'}</td>
                <td class="fill wide">{tool.description}</td>
                <td>
                  {#if tool.needs_approval}<Badge>Asks first</Badge>{/if}
                  {#if tool.opt_in}<Badge>Opt-in</Badge>{/if}
                </td>
              {/snippet}
              {#snippet empty()}<Empty title="No tool matches">Try fewer words.</Empty>{/snippet}
            </Table>
          </Card>
        {/if}
      </div>
    {/snippet}
  </Loaded>
</Page>
