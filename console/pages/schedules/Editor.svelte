<script lang="ts">
  import { untrack } from 'svelte';
  import type { ScheduleDefinition } from '../../../runtime/extensions/schedules/definition.ts';
  import { api } from '../../data/api.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import Field from '../../ui/Field.svelte';
  import { formatDateTime } from '../../ui/format.ts';
  import Segments from '../../ui/Segments.svelte';
  import { toDefinition, toDraft, toTiming } from './draft.ts';
  import { ON_MISSED_LABELS, ON_OVERLAP_LABELS, UNIT_SECONDS } from './display.ts';

  interface Props {
    /** Undefined for a new schedule. */
    definition?: ScheduleDefinition | undefined;
    version?: string | undefined;
    onsaved: (name: string) => unknown;
    onclose: () => void;
  }

  let { definition, version, onsaved, onclose }: Props = $props();
  const draft = $state(untrack(() => toDraft(definition)));
  const preview = new Resource(() => api.call('POST /api/schedules/preview', { body: toTiming(draft) }));
  const channels = new Resource(() => api.call('GET /api/channels'));
  const workflows = new Resource(async () => (await api.call('GET /api/workflows')).workflows);
  const offersWorkflows = $derived(Boolean(workflows.value?.length || definition?.workflow));

  async function save() {
    const body = toDefinition(draft);
    if (definition) await api.call('PUT /api/schedules/:id', { id: body.name, body: { ...body, version } });
    else await api.call('POST /api/schedules', { body });
    await onsaved(body.name);
  }
</script>

{#snippet budget()}
  <Field label="Budget ($)">
    <input type="number" min="0" step="any" bind:value={draft.budget} placeholder="Default" />
  </Field>
{/snippet}

{#snippet timeout()}
  <Field label="Timeout (s)">
    <input type="number" min="0" step="any" bind:value={draft.timeout} placeholder="None" />
  </Field>
{/snippet}

{#snippet options(labels: Record<string, string>)}
  {#each Object.entries(labels) as [value, text] (value)}<option {value}>{text}</option>{/each}
{/snippet}

<Dialog
  title={definition ? `Edit ${definition.name}` : 'New schedule'}
  submit="Save"
  onsubmit={save}
  {onclose}
>
  {#if !definition}
    <Field label="Name"><input bind:value={draft.name} required placeholder="morning-report" /></Field>
  {/if}

  <div class="inline">
    <Segments
      label="When"
      options={{ cron: 'Cron', every: 'Interval', at: 'Once' }}
      value={draft.timingKind}
      onchange={(timingKind) => (draft.timingKind = timingKind)}
    />
  </div>
  <div class="fields">
    {#if draft.timingKind === 'cron'}
      <Field label="Pattern"><input class="mono" bind:value={draft.cron} required /></Field>
      <Field label="Time zone"><input bind:value={draft.timezone} list="zones" required /></Field>
      <datalist id="zones">
        {#each Intl.supportedValuesOf('timeZone') as zone (zone)}<option value={zone}></option>{/each}
      </datalist>
    {:else if draft.timingKind === 'every'}
      <Field label="Every"><input type="number" min="1" bind:value={draft.amount} required /></Field>
      <Field label="Unit">
        <select bind:value={draft.unit}>
          {#each Object.keys(UNIT_SECONDS) as unit (unit)}<option value={unit}>{unit}s</option>{/each}
        </select>
      </Field>
    {:else}
      <Field label="At, in your time zone">
        <input type="datetime-local" step="1" bind:value={draft.at} required />
      </Field>
    {/if}
  </div>
  <p class="preview small muted" role="status">
    {preview.error ??
      `Next, your time: ${preview.value?.next_unix_ms.slice(0, 2).map(formatDateTime).join(' · ') ?? '…'}`}
  </p>

  <div class="inline">
    <Segments
      label="What"
      options={{ agent: 'Agent', shell: 'Shell', ...(offersWorkflows && { workflow: 'Workflow' }) }}
      value={draft.actionKind}
      onchange={(actionKind) => (draft.actionKind = actionKind)}
    />
  </div>
  {#if draft.actionKind === 'agent'}
    <Field label="Message"><textarea rows="3" bind:value={draft.message} required></textarea></Field>
    <div class="fields">
      <Field label="Agent"><input bind:value={draft.agent} placeholder="Default" /></Field>
      {@render budget()}
      {@render timeout()}
    </div>
  {:else if draft.actionKind === 'workflow'}
    <div class="fields">
      <Field label="Workflow">
        <select bind:value={draft.workflow} required>
          {#each workflows.value ?? [] as { name } (name)}<option>{name}</option>{/each}
        </select>
      </Field>
      {@render budget()}
      {@render timeout()}
    </div>
    <Field label="Input" hint="As JSON. Leave it empty if the workflow takes none.">
      <textarea class="mono" rows="3" bind:value={draft.input}></textarea>
    </Field>
  {:else}
    <Field label="Command" hint="It runs in the workspace, and asks for no approval.">
      <textarea class="mono" rows="3" bind:value={draft.command} required></textarea>
    </Field>
    {@render timeout()}
  {/if}

  <div class="fields">
    <Field label="If times are missed">
      <select bind:value={draft.on_missed}>{@render options(ON_MISSED_LABELS)}</select>
    </Field>
    <Field label="If runs overlap">
      <select bind:value={draft.on_overlap}>{@render options(ON_OVERLAP_LABELS)}</select>
    </Field>
  </div>
  {#if channels.value?.channels.length}
    <Field label="Send the result to">
      <select bind:value={draft.deliver}>
        <option value="">Nobody</option>
        {#each channels.value.channels as { name, allow } (name)}
          {#each new Set(allow) as recipient (recipient)}
            <option value="{name} {recipient}">{name}: {recipient}</option>
          {/each}
        {/each}
      </select>
    </Field>
  {/if}
</Dialog>

<style>
  .fields {
    display: grid;
    grid-auto-columns: minmax(0, 1fr);
    grid-auto-flow: column;
    gap: 10px;
  }

  .preview {
    margin-top: -8px;
  }
</style>
