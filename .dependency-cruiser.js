import { readdirSync, readFileSync } from 'node:fs';

/** Path patterns, lowest layer first. A layer imports only the layers before it. */
const LAYERS = [
  'machines/',
  'runtime/lib/',
  'runtime/store/',
  'runtime/os/',
  'runtime/models/',
  'runtime/config/',
  'runtime/tree/',
  'runtime/work/',
  'runtime/operations/',
  'runtime/extensions/',
  'runtime/[^/]+$',
  'runtime/testing/',
  'inspect/',
  'http/',
  'cli/',
  'console/',
].map((pattern) => `^${pattern}`);

const EXTENSIONS = 'runtime/extensions';

/** The directory names of the extensions in the `requires` of the extension `name`. */
function listRequiredExtensions(name) {
  const source = readFileSync(`${EXTENSIONS}/${name}/index.ts`, 'utf8');
  const requires = /^ {2}requires: \{(.*?)\}/ms.exec(source)?.[1] ?? '';
  return [...requires.matchAll(/(\w+)Extension\b/g)].map(([, camelCaseName]) =>
    camelCaseName.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`),
  );
}

const forbid = (name, comment, from, to) => ({ name, comment, severity: 'error', from, to });

export default {
  forbidden: [
    forbid('no-cycle', 'Move the shared declaration, or depend on an interface.', {}, { circular: true }),
    forbid('no-unresolved', 'The imported module does not exist.', {}, { couldNotResolve: true }),
    forbid(
      'no-file-outside-layers',
      'Move the file into a layer, or add its directory to LAYERS.',
      { pathNot: LAYERS },
      {},
    ),
    ...LAYERS.slice(0, -1).map((path, index) =>
      forbid(
        'layer-order',
        'A layer imports only the layers before it.',
        { path },
        { path: LAYERS.slice(index + 1) },
      ),
    ),
    ...readdirSync(EXTENSIONS).map((name) =>
      forbid(
        'extension-requires',
        "An extension imports another extension's files only if its `requires` lists that extension.",
        { path: `^${EXTENSIONS}/${name}/` },
        {
          path: `^${EXTENSIONS}/`,
          pathNot: [name, ...listRequiredExtensions(name)].map((allowed) => `^${EXTENSIONS}/${allowed}/`),
        },
      ),
    ),
  ],
  options: {
    tsPreCompilationDeps: true,
    doNotFollow: { path: 'node_modules' },
    skipAnalysisNotInRules: true,
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['import', 'node', 'svelte', 'types', 'default'],
    },
  },
};
