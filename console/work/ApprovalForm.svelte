<script lang="ts">
  import type { Approval, Decision } from '../../runtime/operations/commands/approvals.ts';
  import { api } from '../data/api.ts';
  import { me } from '../data/me.svelte.ts';
  import { href } from '../shell/route.svelte.ts';
  import Badge from '../ui/Badge.svelte';
  import Button from '../ui/Button.svelte';
  import { escapeControls } from '../ui/format.ts';
  import { toast } from '../ui/toasts.svelte.ts';
  import WorkLink from './WorkLink.svelte';

  interface Props {
    approval: Approval;
    /** The approval is no longer pending. The form keeps its size, to avoid a layout shift. */
    isClosed?: boolean;
    ondecided: () => unknown;
  }

  let { approval, isClosed = false, ondecided }: Props = $props();
  let outcome = $state<string>();
  let reason = $state('');
  let editedRules = $state<string>();
  /** One allow rule per line. */
  const rulesText = $derived(editedRules ?? approval.suggested_rules.join('\n'));
  const rules = $derived(
    rulesText
      .split('\n')
      .map((rule) => rule.trim())
      .filter(Boolean),
  );

  const DIFF_LINE_CLASSES: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'muted' };

  async function decide(
    click: MouseEvent,
    decision: Decision['decision'],
    scope: Decision['scope'] = 'once',
    rules?: string[],
  ) {
    // Ignore double clicks: on a touch screen, the second would hit the next approval as it moves up.
    if (click.detail > 1) return;
    const { id } = approval;
    await api.call('POST /api/approvals/:id', {
      id,
      body: { decision, scope, rules, reason: reason || undefined },
    });
    outcome = decision === 'approve' ? 'Approved' : 'Denied';
    toast(`${outcome} ${id}.`);
    await ondecided();
  }
</script>

<div class={['stack', { closed: isClosed }]}>
  <div class="inline wrap">
    {#each approval.lineage as { id, name }, index (id)}
      {#if index > 0}<span class="muted">›</span>{/if}
      <span class="truncate"><WorkLink {id} {name} /></span>
    {/each}
  </div>
  <!-- Never truncated or scrollable, so the user sees the complete subject before approving. -->
  <pre>{escapeControls(approval.subject)}</pre>
  {#if approval.cause && !approval.subject.startsWith(approval.cause)}<p>{approval.cause}</p>{/if}
  {#if approval.diff}
    <!-- prettier-ignore -->
    <pre role="group" aria-label="Change">{#each approval.diff.trimEnd().split(/\r?\n/) as line, index (index)}<span class={['line', index < 2 ? 'muted' : DIFF_LINE_CLASSES[line[0] ?? '']]}>{escapeControls(line)}</span>{/each}</pre>
  {/if}
  <div class="inline wrap small muted">
    <Badge>{approval.sandbox ? 'Sandboxed' : 'No sandbox'}</Badge>
    {#if approval.node}
      <span>Runs on node <a href={href('nodes')}>{approval.node}</a></span>
    {:else}
      <span class="mono truncate" title={approval.workspace}>{approval.workspace}</span>
    {/if}
  </div>
  {#if me.can('operate')}
    <div class="controls inline wrap">
      {#if isClosed}<p class="inline muted">{outcome ?? 'Withdrawn, or answered elsewhere'}</p>{/if}
      <input
        class="grow"
        aria-label="Reason for a denial"
        placeholder="Reason, if denied"
        maxlength="2000"
        bind:value={reason}
      />
      <Button onclick={(click) => decide(click, 'deny')}>Deny</Button>
      <Button onclick={(click) => decide(click, 'approve', 'job')}>Approve for this job</Button>
      <Button variant="primary" onclick={(click) => decide(click, 'approve')}>Approve</Button>
    </div>
    {#if approval.suggested_rules.length > 0}
      <div class="controls inline wrap">
        <textarea
          class="grow mono"
          aria-label="Allow rules, one per line"
          spellcheck="false"
          rows={rulesText.split('\n').length}
          bind:value={() => rulesText, (text) => (editedRules = text)}></textarea>
        <Button disabled={rules.length === 0} onclick={(click) => decide(click, 'approve', 'job', rules)}>
          Allow in this job
        </Button>
        <Button disabled={rules.length === 0} onclick={(click) => decide(click, 'approve', 'always', rules)}>
          Always allow
        </Button>
      </div>
    {/if}
  {/if}
</div>

<style>
  .controls {
    position: relative;
  }

  .closed .controls {
    visibility: hidden;
  }

  .closed .controls p {
    position: absolute;
    inset: 0;
    justify-content: end;
    visibility: visible;
  }

  .closed pre {
    color: var(--muted);
  }

  .line {
    display: block;
  }

  .added {
    background: color-mix(in srgb, var(--succeeded) 16%, transparent);
  }

  .removed {
    background: color-mix(in srgb, var(--failed) 16%, transparent);
  }

  textarea {
    min-height: 0;
    resize: none;
  }

  input,
  textarea {
    flex-basis: 320px;
  }

  a {
    text-decoration: underline;
  }

  pre {
    font-size: 13px;
  }
</style>
