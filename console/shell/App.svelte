<script lang="ts">
  import { useActor } from '@xstate/svelte';
  import { connectionMachine } from '../data/connection.ts';
  import { live } from '../data/live.svelte.ts';
  import Button from '../ui/Button.svelte';
  import { dialogs } from '../ui/dialogs.svelte.ts';
  import Notice from '../ui/Notice.svelte';
  import Toasts from '../ui/Toasts.svelte';
  import Nav from './Nav.svelte';
  import Outlet from './Outlet.svelte';
  import SignIn from './SignIn.svelte';

  const { snapshot, send } = useActor(connectionMachine, { input: live });
  const retry = () => send({ type: 'RETRY' });

  $effect(() => {
    live.connected = $snapshot.context.failureCount === 0;
  });
</script>

<svelte:window ononline={retry} onfocus={retry} />

{#if $snapshot.matches('signedOut')}
  <SignIn />
{:else}
  <div class="app">
    <Nav />
    <main>
      {#if !live.connected}
        <Notice tone="parked" banner>
          <strong>Disconnected.</strong> What you see may be out of date. The console reconnects by itself
          once
          <code>troupe serve</code> is running.
          {#snippet action()}<Button onclick={retry}>Try now</Button>{/snippet}
        </Notice>
      {/if}
      <Outlet />
    </main>
  </div>
  {#each dialogs.current ? [dialogs.current] : [] as dialog (dialog)}
    <dialog.component {...dialog.props} onclose={() => (dialogs.current = undefined)} />
  {/each}
  <Toasts />
{/if}

<style>
  .app {
    display: flex;
    height: 100%;
  }

  main {
    display: flex;
    flex: 1;
    flex-direction: column;
    min-width: 0;
    min-height: 0;
    margin: 8px 8px 8px 0;
    overflow: hidden;
    border: 1px solid var(--line);
    border-radius: 10px;
    background: var(--surface);
  }

  @media (width < 760px) {
    .app {
      flex-direction: column;
    }

    main {
      margin: 0;
      border-width: 1px 0 0;
      border-radius: 0;
    }
  }
</style>
