<script lang="ts">
  import Field from '../../ui/Field.svelte';
  import SchemaForm from '../../ui/SchemaForm.svelte';

  /** The controls for an input or an event. Without a `schema`, it takes optional JSON text. */
  let { schema, label }: { schema: Record<string, unknown> | null; label: string } = $props();
  let form = $state<SchemaForm>();
  let text = $state('');

  /** Makes the first of the schema's `examples` the initial value of the controls. */
  function applyExample(objectSchema: Record<string, unknown>) {
    const { examples, properties } = objectSchema as {
      examples?: Record<string, unknown>[];
      properties?: Record<string, object>;
    };
    const example = examples?.[0];
    if (example == null) return objectSchema;
    if (!properties) return { ...objectSchema, default: example };
    const entries = Object.entries(properties).map(([name, property]) => [
      name,
      name in example ? { ...property, default: example[name] } : property,
    ]);
    return { ...objectSchema, properties: Object.fromEntries(entries) };
  }

  /** Throws an error that names the field if one is missing or malformed. */
  export function readValue(): unknown {
    if (form) return form.readValue();
    try {
      return text.trim() === '' ? undefined : JSON.parse(text);
    } catch (cause) {
      throw new Error(`${label} is not valid JSON: ${(cause as Error).message}`, { cause });
    }
  }
</script>

{#if schema}
  <SchemaForm bind:this={form} schema={applyExample(schema)} {label} />
{:else}
  <Field {label} hint="Optional JSON."><textarea class="mono" rows="3" bind:value={text}></textarea></Field>
{/if}
