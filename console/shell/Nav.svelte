<script lang="ts">
  import LogOut from '@lucide/svelte/icons/log-out';
  import Menu from '@lucide/svelte/icons/menu';
  import Moon from '@lucide/svelte/icons/moon';
  import Sun from '@lucide/svelte/icons/sun';
  import { api } from '../data/api.ts';
  import { live } from '../data/live.svelte.ts';
  import { me } from '../data/me.svelte.ts';
  import Button from '../ui/Button.svelte';
  import { formatCount } from '../ui/format.ts';
  import { NAV_GROUPS } from './page-definition.ts';
  import { pages } from './pages.ts';
  import { href, route } from './route.svelte.ts';
  import { theme } from './theme.svelte.ts';

  const allowedPages = $derived(pages.filter(({ needs }) => !needs || me.can(needs)));
  const isOnline = $derived(live.connected && live.epoch > 0);
  let isOpen = $state(false);

  async function signOut() {
    await api.call('POST /api/console/signout');
    location.assign('/');
  }
</script>

<nav aria-label="Pages" class={{ open: isOpen }}>
  <div class="brand inline">
    <img src="/icon.svg" alt="" width="22" height="22" />
    <strong class="grow">Troupe</strong>
    <span class={['link inline small muted', { online: isOnline }]} role="status">
      {isOnline ? 'Live' : 'Offline'}
    </span>
    <span class="menu">
      <Button
        variant="ghost"
        icon={Menu}
        label="Menu"
        aria-expanded={isOpen}
        onclick={() => (isOpen = !isOpen)}
      />
    </span>
  </div>

  <div class="groups">
    {#each NAV_GROUPS.filter((name) => allowedPages.some(({ group }) => group === name)) as group (group)}
      <p class="small muted">{group}</p>
      {#each allowedPages.filter((page) => page.group === group) as page (page.name)}
        {const pendingCount = $derived(page.count?.() ?? 0)}
        <a
          class="inline"
          href={href(page.name)}
          aria-current={page.name === route.page ? 'page' : undefined}
          onclick={() => (isOpen = false)}
          {@attach (link) => {
            if (page.name === route.page) link.scrollIntoView({ block: 'nearest' });
          }}
        >
          <page.icon />
          <span class="grow">{page.title}</span>
          {#if pendingCount > 0}<span class="waiting">{formatCount(pendingCount)}</span>{/if}
        </a>
      {/each}
    {/each}
  </div>

  <div class="footer inline">
    <span class="role grow small muted">{me.role}</span>
    <Button
      variant="ghost"
      icon={theme.isDark ? Sun : Moon}
      label={theme.isDark ? 'Light theme' : 'Dark theme'}
      onclick={() => theme.toggle()}
    />
    <Button variant="ghost" icon={LogOut} label="Sign out" onclick={signOut} />
  </div>
</nav>

<style>
  nav {
    display: flex;
    flex: none;
    flex-direction: column;
    width: 200px;
    padding: 8px 10px;
  }

  .brand {
    flex: none;
    height: 46px;
    padding: 0 6px;
    font-size: 14px;
  }

  .link {
    gap: 5px;
  }

  .link::before {
    width: 6px;
    height: 6px;
    border-radius: 50%;
    background: var(--parked);
    content: '';
  }

  .online::before {
    background: var(--succeeded);
  }

  .groups {
    flex: 1;
    overflow-y: auto;
    scrollbar-width: thin;
  }

  p {
    margin: 14px 8px 4px;
    font-weight: 500;
  }

  a {
    height: 29px;
    padding: 0 8px;
    border-radius: var(--radius);
    color: var(--muted);
    font-weight: 500;
    text-decoration: none;
  }

  a:hover,
  a[aria-current] {
    background: var(--line);
    color: var(--text);
  }

  .waiting {
    min-width: 18px;
    padding: 0 5px;
    border-radius: 9px;
    background: var(--parked);
    color: var(--surface);
    font-size: 11px;
    font-weight: 600;
    text-align: center;
  }

  .footer {
    gap: 0;
    padding: 6px 0 0 8px;
  }

  .role {
    text-transform: capitalize;
  }

  .menu {
    display: none;
  }

  @media (height < 960px) {
    p {
      margin-block: 9px 2px;
    }

    a {
      height: 26px;
    }
  }

  @media (width < 760px) {
    nav {
      width: auto;
      max-height: 100%;
      padding-block: 0;
    }

    .menu {
      display: block;
    }

    a {
      height: 38px;
    }

    nav:not(.open) :is(.groups, .footer) {
      display: none;
    }
  }
</style>
