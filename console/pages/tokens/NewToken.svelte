<script lang="ts">
  import Copy from '@lucide/svelte/icons/copy';
  import { SvelteSet } from 'svelte/reactivity';
  import type { Role } from '../../../runtime/tree/caller.ts';
  import { api } from '../../data/api.ts';
  import { me } from '../../data/me.svelte.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import Dialog from '../../ui/Dialog.svelte';
  import Field from '../../ui/Field.svelte';
  import { toast } from '../../ui/toasts.svelte.ts';

  const ROLE_DESCRIPTIONS: Record<Role, string> = {
    client:
      'Starts work with the agents and workflows that you choose, sees only its own, and approves nothing.',
    viewer: "Reads everyone's work and conversations, and changes nothing.",
    operator: 'Does everything, including running commands and making tokens.',
  };

  let { ondone, onclose }: { ondone: () => unknown; onclose: () => void } = $props();
  let name = $state('');
  let role = $state<Role>('client');
  const agents = new SvelteSet([me.defaultAgent]);
  const workflows = new SvelteSet<string>();
  const definedWorkflows = new Resource(() => api.call('GET /api/workflows'));
  let dailyBudget = $state<number | null>(null);
  let jobBudget = $state<number | null>(null);
  let secret = $state('');

  async function onsubmit() {
    const limits = {
      agents: [...agents],
      workflows: workflows.size > 0 ? [...workflows] : undefined,
      daily_budget_usd: dailyBudget ?? undefined,
      job_budget_usd: jobBudget ?? undefined,
    };
    const body = { name: name.trim(), role, ...(role === 'client' && limits) };
    secret = (await api.call('POST /api/tokens', { body })).token;
    await ondone();
    return false;
  }

  async function copySecret() {
    await navigator.clipboard.writeText(secret);
    toast('Copied.');
  }
</script>

{#snippet checkboxes(legend: string, options: { name: string }[], selected: Set<string>)}
  <fieldset class="inline wrap">
    <legend>{legend}</legend>
    {#each options as { name: option } (option)}
      <label class="inline">
        <input
          type="checkbox"
          bind:checked={
            () => selected.has(option),
            (isChecked) => (isChecked ? selected.add(option) : selected.delete(option))
          }
        />{option}
      </label>
    {/each}
  </fieldset>
{/snippet}

<Dialog title="New token" submit={secret ? undefined : 'Create'} {onsubmit} {onclose}>
  {#if secret}
    <p>Copy it now. Troupe keeps only its hash, and cannot show it again.</p>
    <div class="inline">
      <output class="mono grow" aria-label="Secret">{secret}</output>
      {#if isSecureContext}<Button icon={Copy} label="Copy" onclick={copySecret} />{/if}
    </div>
  {:else}
    <Field label="Name" hint="A name is used once, also after its token is revoked.">
      <input required maxlength="64" autocomplete="off" bind:value={name} />
    </Field>
    <Field label="Role" hint={ROLE_DESCRIPTIONS[role]}>
      <select bind:value={role}>
        {#each Object.keys(ROLE_DESCRIPTIONS) as option (option)}<option>{option}</option>{/each}
      </select>
    </Field>
    {#if role === 'client'}
      {@render checkboxes('Agents', me.agents, agents)}
      {#if definedWorkflows.value?.workflows.length}
        {@render checkboxes('Workflows', definedWorkflows.value.workflows, workflows)}
      {/if}
      <Field
        label="US dollars a day"
        hint="Over all its work. Leave it empty for the budget of one usual job."
      >
        <input type="number" min="0" step="any" bind:value={dailyBudget} />
      </Field>
      <Field label="US dollars a job" hint="Optional.">
        <input type="number" min="0" step="any" bind:value={jobBudget} />
      </Field>
    {/if}
  {/if}
</Dialog>

<style>
  fieldset {
    margin: 0;
    padding: 0;
    border: 0;
  }

  legend {
    margin-bottom: 4px;
    padding: 0;
    font-weight: 500;
  }

  output {
    padding: 6px 9px;
    border: 1px solid var(--line-strong);
    border-radius: 6px;
    overflow-wrap: anywhere;
    user-select: all;
  }
</style>
