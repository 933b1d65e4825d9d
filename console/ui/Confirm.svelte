<script lang="ts">
  import Dialog from './Dialog.svelte';

  interface Props {
    title: string;
    text: string;
    submit: string;
    onsubmit: () => unknown;
    onclose: () => void;
  }

  let { text, ...dialog }: Props = $props();
</script>

<Dialog {...dialog} danger><p>{text}</p></Dialog>
