export default {
  // Their plugins would take the build's inputs, which are all source files, as entry points.
  vite: { config: [] },
  vitest: { config: [] },
  ignoreBinaries: ['script', 'unshare'],
  workspaces: {
    '.': {
      entry: [
        'console/{main.ts,*.config.js}',
        '.ci/*.js',
        'test/**/*.test.ts',
        // Loaded by path: threads, child processes and preloads.
        'runtime/models/{provider-thread-main,executors/worker-main}.ts',
        'test/integration/**/*.js',
        'test/integration/recovery/format-1/workload.ts',
        // The published entry points.
        'runtime/{,testing/}index.ts',
        'http/{daemon,client}.ts',
        'cli/main.ts',
        'examples/app.ts',
      ],
      project: ['**/*.{ts,js,svelte}', '!dist/**'],
      // Referenced by path, not imported.
      ignoreDependencies: [
        '@fontsource-variable/inter',
        '@modelcontextprotocol/conformance',
        'dependency-cruiser',
      ],
    },
    'test/bench': {
      entry: [
        '{main,soak}.js',
        '{rows,peers}/*.js',
        'harness/{probe,model-server,limited-model-server,workflow-app}.js',
      ],
      // An optional peer dependency of bullmq, and a program that is started by path.
      ignoreDependencies: ['ioredis', '@restatedev/restate-server'],
    },
  },
};
