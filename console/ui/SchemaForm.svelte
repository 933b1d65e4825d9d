<script lang="ts">
  import { untrack } from 'svelte';
  import Field from './Field.svelte';
  import { createField, readField, type SchemaField } from './schema-fields.ts';

  /** The controls for a value of a JSON Schema. `schema` is read once, so a refetch keeps the user's input. */
  let { schema, label }: { schema: Record<string, unknown>; label: string } = $props();
  const formId = $props.id();
  const root = $state(untrack(() => createField(schema, label)));

  /** Throws an error that names the field if one is missing or malformed. */
  export const readValue = (): unknown => readField(root);

  const isOptional = ({ isRequired, isNullable }: SchemaField) => !isRequired || isNullable;

  /** A click on the selected option clears it, unless a choice is required. */
  function toggleOption(field: SchemaField, index: number) {
    const { control, selected } = field;
    if (!selected.includes(index)) field.selected = control === 'choices' ? [...selected, index] : [index];
    else if (control === 'choices' || isOptional(field))
      field.selected = selected.filter((other) => other !== index);
  }
</script>

{#snippet controls(field: SchemaField, name: string)}
  {const { control, hint } = $derived(field)}
  {const label = $derived(isOptional(field) ? `${field.label} (optional)` : field.label)}
  {#if control === 'number'}
    <Field {label} {hint}><input inputmode="decimal" bind:value={field.text} /></Field>
  {:else if control === 'text'}
    <Field {label} {hint}><textarea rows={field === root ? 3 : 1} bind:value={field.text}></textarea></Field>
  {:else if control === 'json'}
    <Field {label} {hint}>
      <textarea class="mono" rows="3" placeholder="JSON" spellcheck="false" bind:value={field.text}
      ></textarea>
    </Field>
  {:else if control !== 'constant'}
    <fieldset>
      <legend class={{ 'sr-only': field === root }}>{label}</legend>
      {#if hint}<p class="small muted">{hint}</p>{/if}
      {#if control === 'group'}
        <div class={['stack', { nested: field !== root }]}>
          {#each field.properties as [key, property], index (key)}
            {@render controls(property, `${name}-${index}`)}
          {/each}
        </div>
      {:else}
        <div class="options inline wrap">
          {#each field.options as option, index (index)}
            <label class="inline">
              <input
                type={control === 'choice' ? 'radio' : 'checkbox'}
                {name}
                checked={field.selected.includes(index)}
                onclick={() => toggleOption(field, index)}
              />
              {option.label}
            </label>
          {/each}
        </div>
      {/if}
    </fieldset>
  {/if}
{/snippet}

{@render controls(root, formId)}

<style>
  fieldset {
    min-width: 0;
    margin: 0;
    padding: 0;
    border: 0;
  }

  .nested {
    padding-left: 12px;
    border-left: 2px solid var(--line);
  }

  legend {
    margin-bottom: 5px;
    padding: 0;
    font-weight: 500;
  }

  .options {
    column-gap: 18px;
  }

  label {
    min-height: 28px;
    overflow-wrap: anywhere;
  }

  input {
    margin: 0;
  }
</style>
