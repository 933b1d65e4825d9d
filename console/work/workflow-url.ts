import { href } from '../shell/route.svelte.ts';

/** The URL of the page of the workflow run `id`. */
export const getWorkflowRunUrl = (id: string): string => href('workflows', undefined, { run: id });
