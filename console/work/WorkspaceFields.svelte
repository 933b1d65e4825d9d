<script lang="ts">
  import { me } from '../data/me.svelte.ts';
  import Field from '../ui/Field.svelte';

  /** `value` holds the fields of a request that starts a run or a session. */
  let {
    value = $bindable(),
  }: { value: { workspace?: string | undefined; isolation?: 'worktree' | undefined } } = $props();
</script>

{#if me.role === 'operator'}
  <Field
    label="Directory"
    hint="An absolute path on the daemon's machine. Leave it empty for the agent's own."
  >
    <input
      type="text"
      spellcheck="false"
      bind:value={() => value.workspace ?? '', (path) => (value.workspace = path || undefined)}
    />
  </Field>
  <Field label="Work on a new branch, in a git worktree">
    <input
      type="checkbox"
      bind:checked={
        () => !!value.isolation, (isChecked) => (value.isolation = isChecked ? 'worktree' : undefined)
      }
    />
  </Field>
{/if}
