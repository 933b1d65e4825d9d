<script lang="ts">
  import { now } from '../data/clock.ts';
  import { formatDateTime, formatRelativeTime } from './format.ts';

  /** `at` is Unix milliseconds or an ISO date. */
  let { at }: { at: number | string } = $props();
  const date = $derived(new Date(at));
</script>

<time datetime={date.toISOString()} title={formatDateTime(+date)}>{formatRelativeTime(+date, now())}</time>
