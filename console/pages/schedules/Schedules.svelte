<script lang="ts">
  import { route } from '../../shell/route.svelte.ts';
  import ScheduleDetail from './ScheduleDetail.svelte';
  import ScheduleList from './ScheduleList.svelte';
</script>

{#if route.id}<ScheduleDetail id={route.id} />{:else}<ScheduleList />{/if}
