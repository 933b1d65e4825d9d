<script lang="ts">
  import { api } from '../../data/api.ts';
  import Dialog from '../../ui/Dialog.svelte';
  import Field from '../../ui/Field.svelte';
  import Prose from '../../ui/Prose.svelte';
  import { toastResult } from './actions.ts';

  interface Props {
    id: string;
    task: string;
    repo: string;
    workerReason: string;
    approve: boolean;
    onclose: () => void;
  }

  let { id, task, repo, workerReason, approve, onclose }: Props = $props();
  let reason = $state('');
  const onsubmit = () =>
    toastResult(api.call('POST /api/plans/:id/segments', { id, body: { task, repo, approve, reason } }));
</script>

<Dialog title="A segment in {repo} for {task}" submit={approve ? 'Approve' : 'Deny'} {onsubmit} {onclose}>
  <Prose text={workerReason} />
  <Field label="Your reason" hint="Optional. It goes on the record.">
    <input maxlength="2000" bind:value={reason} />
  </Field>
</Dialog>
