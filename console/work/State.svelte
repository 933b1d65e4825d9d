<script lang="ts">
  import type { Row } from '../../runtime/operations/queries/rows.ts';
  import Badge from '../ui/Badge.svelte';
  import { getStateBadge } from './display.ts';

  let { row, bare = false }: { row: Row; bare?: boolean } = $props();
</script>

<Badge {...getStateBadge(row)} {bare} />
