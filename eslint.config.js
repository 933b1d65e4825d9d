import js from '@eslint/js';
import svelte from 'eslint-plugin-svelte';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

/** Keeps a folder from importing anything that matches one of the patterns. */
const layer = (folder, message, ...patterns) => ({
  files: [`${folder}/**`],
  ignores: ['**/*.config.js'],
  rules: {
    '@typescript-eslint/no-restricted-imports': [
      'error',
      { patterns: patterns.map((pattern) => ({ message, ...pattern })) },
    ],
  },
});
const folders = (...names) => `^(\\.\\./)+(${names.join('|')})/`;

export default defineConfig(
  { ignores: ['dist', '**/node_modules'] },
  js.configs.recommended,
  ts.configs.recommended,
  svelte.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      '@typescript-eslint/no-unused-vars': [
        'error',
        { argsIgnorePattern: '^_', ignoreUsingDeclarations: true, ignoreRestSiblings: true },
      ],
    },
  },
  {
    files: ['{machines,runtime,inspect,http,cli}/**/*.ts'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/await-thenable': 'error',
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
    },
  },
  { files: ['console/**', 'test/**'], languageOptions: { globals: globals.browser } },
  {
    files: ['test/**'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector:
            "ExpressionStatement > CallExpression[callee.object.name='fc'][callee.property.name='assert']",
          message: 'Await it, or the test passes before its property is checked.',
        },
      ],
    },
  },
  { files: ['**/*.svelte', '**/*.svelte.ts'], languageOptions: { parserOptions: { parser: ts.parser } } },

  layer('machines', 'Machines do no I/O: they import xstate, zod and each other.', {
    regex: '^(?!\\./|xstate$|zod$)',
  }),
  layer('runtime', 'The runtime imports only machines.', {
    regex: folders('inspect', 'http', 'cli', 'console'),
  }),
  layer('inspect', 'The inspector imports only machines and the runtime.', {
    regex: folders('http', 'cli', 'console'),
  }),
  layer('http', 'HTTP imports only what is below it.', { regex: folders('cli', 'console') }),
  layer('cli', 'The CLI does not import the console.', { regex: folders('console') }),
  layer('console', 'The console imports the client, and types.', {
    regex: '^(\\.\\./)+(machines/|runtime/|inspect/|cli/|http/(?!client\\.ts$))',
    allowTypeImports: true,
  }),
);
