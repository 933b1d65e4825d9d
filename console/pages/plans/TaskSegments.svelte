<script lang="ts">
  import type { TaskView } from '../../../runtime/extensions/plans/views/schemas.ts';
  import Badge from '../../ui/Badge.svelte';
  import { SEGMENT_TONES } from './display.ts';

  let { segments }: { segments: TaskView['segments'] } = $props();
</script>

{#each segments as { id, repo_id, state, reason } (id)}
  <Badge tone={SEGMENT_TONES[state]} title={reason ? `${id}, added because: ${reason}` : id}>
    {repo_id}
    {state}
  </Badge>
{/each}
