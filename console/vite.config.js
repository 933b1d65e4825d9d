import { svelte } from '@sveltejs/vite-plugin-svelte';
import { defineConfig } from 'vite';

/** Excludes `plot.ts`, which loads lazily with the first chart. */
const SHARED = /console\/(styles|data|work|ui)\/(?!plot\.ts)|@lucide/;

export default defineConfig({
  logLevel: 'warn',
  plugins: [svelte()],
  build: {
    outDir: '../dist/console',
    emptyOutDir: true,
    // The daemon's content security policy refuses a font that is inlined as a data URL.
    assetsInlineLimit: 0,
    rolldownOptions: {
      checks: { bundlerTimings: false },
      // Without this group, the shared modules are about 50 chunks, which a browser fetches 6 at a time.
      output: { codeSplitting: { groups: [{ name: 'shared', test: SHARED }] } },
    },
  },
});
