<script lang="ts">
  import type { Component } from 'svelte';
  import type { HTMLButtonAttributes } from 'svelte/elements';
  import { getErrorMessage } from '../data/api.ts';
  import { me, type ConsolePermission } from '../data/me.svelte.ts';
  import { isUnintendedClick } from './pointer-target.ts';
  import { toast } from './toasts.svelte.ts';

  interface Props extends Omit<HTMLButtonAttributes, 'onclick'> {
    variant?: 'plain' | 'primary' | 'danger' | 'ghost';
    icon?: Component;
    /** The accessible name of an icon-only button. */
    label?: string;
    /** Hides the button from roles without this permission. */
    needs?: ConsolePermission;
    /** Renders a link instead of a button. */
    href?: string;
    /** The button is busy until the returned promise settles. A rejection is shown as a toast. */
    onclick?: (event: MouseEvent) => unknown;
  }

  let { variant = 'plain', icon: Icon, label, needs, href, onclick, children, ...rest }: Props = $props();
  let isBusy = $state(false);

  async function handleClick(event: MouseEvent) {
    if (isBusy) return;
    if (isUnintendedClick(event)) {
      event.preventDefault();
      return toast(
        'The page changed under the pointer, so that click did nothing. Check, and click again.',
        'parked',
      );
    }
    isBusy = true;
    try {
      await onclick?.(event);
    } catch (error) {
      toast(getErrorMessage(error), 'failed');
    } finally {
      isBusy = false;
    }
  }

  const commonAttributes = $derived({
    class: ['button', variant, !children && 'square'],
    title: label,
    'aria-label': label,
  });
</script>

{#snippet content()}
  {#if Icon}<Icon />{/if}{@render children?.()}
{/snippet}

{#if !needs || me.can(needs)}
  {#if href}
    <a {...commonAttributes} {href} tabindex={rest.tabindex}>{@render content()}</a>
  {:else}
    <button type="button" {...commonAttributes} aria-busy={isBusy} {...rest} onclick={handleClick}>
      {@render content()}
    </button>
  {/if}
{/if}

<style>
  .button {
    display: inline-flex;
    flex: none;
    align-items: center;
    justify-content: center;
    gap: 6px;
    height: 28px;
    padding: 0 10px;
    border: 1px solid var(--line-strong);
    border-radius: var(--radius);
    background: var(--raised);
    color: var(--text);
    font-size: 12.5px;
    font-weight: 500;
    text-decoration: none;
    vertical-align: middle;
    white-space: nowrap;
    cursor: pointer;
  }

  .square {
    width: 28px;
    padding: 0;
  }

  .ghost {
    border-color: transparent;
    background: none;
    color: var(--muted);
  }

  .button:hover {
    background: var(--hover);
    color: var(--text);
  }

  .button:is(.primary, .danger) {
    --fill: var(--accent-fill);
    border-color: transparent;
    background: var(--fill);
    color: var(--on-fill);
    outline-offset: 2px;
  }

  .button.danger {
    --fill: var(--danger-fill);
  }

  .button:is(.primary, .danger):hover {
    background: color-mix(in srgb, var(--fill) 88%, black);
  }

  .button:disabled {
    opacity: 0.5;
    pointer-events: none;
  }

  [aria-busy='true'] {
    cursor: progress;
  }
</style>
