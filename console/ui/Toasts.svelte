<script lang="ts">
  import X from '@lucide/svelte/icons/x';
  import Button from './Button.svelte';
  import { dismissToast, toasts } from './toasts.svelte.ts';
  import { TONE_ICONS } from './tones.ts';
</script>

<section aria-label="Notifications" aria-live="polite">
  {#each toasts as { id, text, tone } (id)}
    {const Icon = $derived(TONE_ICONS[tone])}
    <div class="inline">
      <Icon color="var(--{tone})" />
      <span class="grow">{text}</span>
      <Button variant="ghost" icon={X} label="Dismiss" onclick={() => dismissToast(id)} />
    </div>
  {/each}
</section>

<style>
  section {
    position: fixed;
    bottom: 24px;
    left: 50%;
    z-index: 10;
    display: grid;
    gap: 8px;
    width: min(420px, 100vw - 24px);
    translate: -50%;
  }

  div {
    padding: 6px 6px 6px 12px;
    border-radius: 8px;
    background: var(--raised);
    box-shadow: var(--shadow);
    overflow-wrap: anywhere;
  }
</style>
