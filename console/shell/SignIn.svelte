<script lang="ts">
  import Notice from '../ui/Notice.svelte';

  const hasExpired = location.search === '?link=expired';
</script>

<main class="stack">
  <img src="/icon.svg" alt="" width="40" height="40" />
  <h1>Sign in to Troupe</h1>
  {#if hasExpired}<Notice tone="parked">That link has expired or was already used.</Notice>{/if}
  <p class="muted">Run this where the daemon is, and open the link that it prints. Each link works once.</p>
  <pre>troupe console</pre>
</main>

<style>
  main {
    max-width: 380px;
    margin: 0 auto;
    padding: 24dvh 20px 0;
  }

  h1 {
    font-size: 20px;
    letter-spacing: -0.02em;
  }

  pre {
    background: var(--surface);
  }
</style>
