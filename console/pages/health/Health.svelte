<script lang="ts">
  import { api, type Reply } from '../../data/api.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import Card from '../../ui/Card.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { formatDuration } from '../../ui/format.ts';
  import Loaded from '../../ui/Loaded.svelte';
  import Page from '../../ui/Page.svelte';
  import { toast } from '../../ui/toasts.svelte.ts';
  import HealthTable from './HealthTable.svelte';

  const health = new Resource(
    () => Promise.all([api.call('GET /api/providers'), api.call('GET /api/channels')]),
    { refresh: 2000 },
  );

  async function showProbeResult(probe: Promise<Reply<'POST /api/channels/:id/probe'>>) {
    const { ok, detail, elapsed_ms } = await probe;
    toast(`${detail} (${formatDuration(elapsed_ms)})`, ok ? 'succeeded' : 'failed');
    await health.reload();
  }
</script>

<Page title="Health" summary="Measured over the last 50 calls to each">
  <Loaded from={health}>
    {#snippet children([{ models }, { channels }])}
      <div class="stack padded">
        <Card title="Providers">
          {#snippet actions()}<span class="small muted">A probe is one small, billed call</span>{/snippet}
          <HealthTable
            kind="Model"
            rows={models.map(({ model, agents, health }) => ({
              name: model,
              note: agents.join(', '),
              health,
            }))}
            onprobe={(model) => showProbeResult(api.call('POST /api/providers/probe', { body: { model } }))}
          >
            {#snippet empty()}
              <Empty title="No agent uses a provider">
                Set <code>ANTHROPIC_API_KEY</code>, <code>OPENAI_API_KEY</code> or
                <code>GEMINI_API_KEY</code>, or add a provider to the config.
              </Empty>
            {/snippet}
          </HealthTable>
          {#each models.filter(({ notice }) => notice) as { model, notice } (model)}
            <p class="small muted padded">{model}: {notice}</p>
          {/each}
        </Card>
        <Card title="Channels">
          <HealthTable
            kind="Channel"
            rows={channels.map(({ name, kind, health }) => ({ name, note: kind, health }))}
            onprobe={(id) => showProbeResult(api.call('POST /api/channels/:id/probe', { id }))}
          >
            {#snippet empty()}
              <Empty title="No channel is set up">Add <code>[channels.NAME]</code> to the config.</Empty>
            {/snippet}
          </HealthTable>
        </Card>
      </div>
    {/snippet}
  </Loaded>
</Page>
