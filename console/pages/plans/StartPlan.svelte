<script lang="ts">
  import { api } from '../../data/api.ts';
  import { href, route } from '../../shell/route.svelte.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import Field from '../../ui/Field.svelte';
  import { pluralize } from '../../ui/format.ts';
  import Notice from '../../ui/Notice.svelte';
  import Prose from '../../ui/Prose.svelte';

  let { onclose }: { onclose: () => void } = $props();
  let path = $state('');
  let repo = $state('');
  let lanes = $state<number | null>(null);
  let budget = $state<number | null>(null);
  let problems = $state.raw<string[]>([]);

  async function onsubmit() {
    const source = { path: path.trim(), repo: repo.trim() || undefined };
    problems = [];
    ({ problems } = await api.call('POST /api/plans/check', { body: source }));
    if (problems.length > 0) return false;
    const { work_id } = await api.call('POST /api/plans', {
      body: { ...source, lanes: lanes ?? undefined, budget_usd: budget ?? undefined },
    });
    route.go(href('plans', work_id));
    return true;
  }
</script>

<Dialog title="New plan" submit="Start" {onsubmit} {onclose}>
  <Field
    label="Path"
    hint="A plan.toml or a folder of task packets: an absolute path on the daemon's machine."
  >
    <input required spellcheck="false" bind:value={path} />
  </Field>
  <Field label="Repository" hint="This and the rest are optional, and override the plan's own.">
    <input spellcheck="false" bind:value={repo} />
  </Field>
  <Field label="Lanes"><input type="number" min="1" max="256" bind:value={lanes} /></Field>
  <Field label="Budget in US dollars"><input type="number" min="0" step="any" bind:value={budget} /></Field>
  {#if problems.length > 0}
    <Notice tone="failed">Nothing was started: the plan has {pluralize(problems.length, 'problem')}.</Notice>
    <Prose as="code" text={problems.join('\n')} />
  {/if}
</Dialog>
