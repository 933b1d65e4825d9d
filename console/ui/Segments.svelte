<script lang="ts" generics="Value extends string">
  interface Props {
    label: string;
    /** The label of each value. */
    options: Partial<Record<Value, string>>;
    value: string;
    onchange: (value: Value) => void;
  }

  let { label, options, value, onchange }: Props = $props();
</script>

<div role="group" aria-label={label}>
  {#each Object.keys(options) as Value[] as option (option)}
    <button type="button" aria-pressed={option === value} onclick={() => onchange(option)}>
      {options[option]}
    </button>
  {/each}
</div>

<style>
  div {
    display: inline-flex;
    flex: none;
    max-width: 100%;
    padding: 2px;
    overflow-x: auto;
    border-radius: 7px;
    background: var(--hover);
  }

  button {
    height: 24px;
    padding: 0 10px;
    border: 0;
    border-radius: 5px;
    background: none;
    color: var(--muted);
    font-size: 12.5px;
    font-weight: 500;
    white-space: nowrap;
    cursor: pointer;
  }

  button:hover {
    color: var(--text);
  }

  [aria-pressed='true'] {
    background: light-dark(var(--surface), var(--line-strong));
    box-shadow: 0 1px 2px #0000001f;
    color: var(--text);
  }
</style>
