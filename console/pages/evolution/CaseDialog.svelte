<script lang="ts">
  import Plus from '@lucide/svelte/icons/plus';
  import X from '@lucide/svelte/icons/x';
  import { untrack } from 'svelte';
  import type { Case } from '../../../runtime/extensions/evolution/cases.ts';
  import type { Expectation } from '../../../runtime/extensions/evolution/expectations.ts';
  import { api } from '../../data/api.ts';
  import { Resource } from '../../data/resource.svelte.ts';
  import Button from '../../ui/Button.svelte';
  import Dialog from '../../ui/Dialog.svelte';
  import Field from '../../ui/Field.svelte';
  import { escapeControls } from '../../ui/format.ts';
  import { toast } from '../../ui/toasts.svelte.ts';
  import { EXPECTATION_LABELS } from './display.ts';

  interface Props {
    agent: string;
    /** The case to edit. If undefined, the dialog saves a run as a new case. */
    savedCase?: Case;
    onchange: () => unknown;
    onclose: () => void;
  }

  let { agent, savedCase, onchange, onclose }: Props = $props();

  let run = $state('');
  const createExpectation = (): Expectation => ({ kind: 'contains', value: '' });
  const fields = $state(
    untrack(() => ({
      name: savedCase?.name ?? '',
      expectations: structuredClone(savedCase?.expectations) ?? [createExpectation()],
    })),
  );

  const runs = new Resource(async () => {
    if (!savedCase) return (await api.call('GET /api/evolution/agents/:id/runs', { id: agent })).runs;
    const { task, answer } = await api.call('GET /api/evolution/cases/:id', { id: String(savedCase.id) });
    return [{ id: savedCase.run, task, result: answer ?? 'It ended without an answer.' }];
  });
  const selectedRun = $derived(runs.value?.find(({ id }) => id === (savedCase?.run ?? run)));

  /** Reloads the list, so reopening the case after a conflict shows its current version. */
  async function reloadAndThrow(error: unknown): Promise<never> {
    await onchange();
    throw error;
  }

  async function onsubmit() {
    const storedCase = savedCase
      ? await api
          .call('PUT /api/evolution/cases/:id', {
            id: String(savedCase.id),
            body: { ...fields, version: savedCase.version },
          })
          .catch(reloadAndThrow)
      : await api.call('POST /api/evolution/cases', { body: { ...fields, run } });
    if (storedCase.agent !== agent)
      toast(`${storedCase.run} is a run of ${storedCase.agent}, so the case is under that agent.`);
    await onchange();
  }
</script>

<Dialog title={savedCase ? 'Edit case' : 'Save a run as a case'} submit="Save" {onsubmit} {onclose}>
  {#if !savedCase}
    {#if runs.value?.length}
      <Field label="Recent runs">
        <select value={selectedRun?.id ?? ''} onchange={({ currentTarget }) => (run = currentTarget.value)}>
          <option value="">Choose a run</option>
          {#each runs.value as { id, task } (id)}<option value={id}>
              {id} · {escapeControls(task.slice(0, 60))}
            </option>{/each}
        </select>
      </Field>
    {/if}
    <Field label="Run id" hint="Any run that has ended, by its w number or run id.">
      <input required placeholder="w42" bind:value={run} />
    </Field>
  {/if}
  {#if selectedRun}
    <pre>{escapeControls(selectedRun.task.slice(0, 400))}</pre>
    <p class="small muted">It answered: {escapeControls(selectedRun.result.slice(0, 400))}</p>
  {/if}
  <Field label="Name">
    <input maxlength="100" placeholder="The start of its prompt" bind:value={fields.name} />
  </Field>
  {#each fields.expectations as expectation, index (expectation)}
    <div class="inline">
      <select aria-label="Expectation {index + 1}" bind:value={expectation.kind}>
        {#each Object.entries(EXPECTATION_LABELS) as [kind, label] (kind)}<option value={kind}>
            {label}
          </option>{/each}
      </select>
      <textarea class="grow" rows="1" required aria-label="Value {index + 1}" bind:value={expectation.value}
      ></textarea>
      {#if fields.expectations.length > 1}
        <Button
          variant="ghost"
          icon={X}
          label="Remove expectation {index + 1}"
          onclick={() => fields.expectations.splice(index, 1)}
        />
      {/if}
    </div>
  {/each}
  <div>
    <Button icon={Plus} onclick={() => fields.expectations.push(createExpectation())}>
      Add an expectation
    </Button>
  </div>
</Dialog>

<style>
  textarea {
    max-height: 120px;
    padding-block: 3px;
    field-sizing: content;
  }
</style>
