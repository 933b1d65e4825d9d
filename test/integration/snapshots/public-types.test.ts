import { join, relative } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';

const ROOT = join(import.meta.dirname, '../../..');
const ENTRY_POINTS = ['runtime/index.ts', 'http/daemon.ts', 'http/client.ts'].map((file) => join(ROOT, file));

const isOwnDeclaration = (declaration) =>
  !relative(ROOT, declaration.getSourceFile().fileName).includes('node_modules');

/** Lists this package's classes that the exports of `files` reach through members, signatures and type arguments. */
function listReachableClasses(files) {
  const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.json'), ts.sys.readFile);
  const program = ts.createProgram(files, ts.parseJsonConfigFileContent(config, ts.sys, ROOT).options);
  const checker = program.getTypeChecker();
  const types = new Set(
    files
      .flatMap((file) => checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file))))
      .map((symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol))
      .flatMap((symbol) => [checker.getDeclaredTypeOfSymbol(symbol), checker.getTypeOfSymbol(symbol)]),
  );
  const classNames = new Set();

  function* listReferencedTypes(type) {
    if (type.isUnionOrIntersection()) return yield* type.types;
    if (type.flags & ts.TypeFlags.Instantiable) return yield checker.getBaseConstraintOfType(type) ?? type;
    if (!(type.flags & ts.TypeFlags.Object)) return;
    if (type.objectFlags & ts.ObjectFlags.Reference) yield* checker.getTypeArguments(type);
    const { name, flags, declarations = [] } = type.symbol ?? {};
    const isLibraryType = !declarations.some(isOwnDeclaration) && !(type.objectFlags & ts.ObjectFlags.Mapped);
    if (isLibraryType) return;
    if (flags & ts.SymbolFlags.Class) return void classNames.add(name);
    for (const property of type.getProperties()) {
      // `--stripInternal` removes these members from the published declarations.
      const isInternal = property.getJsDocTags().some((tag) => tag.name === 'internal');
      if (!isInternal) yield checker.getTypeOfSymbol(property);
    }
    for (const signature of type.getCallSignatures()) {
      yield signature.getReturnType();
      yield* signature.parameters.map((parameter) => checker.getTypeOfSymbol(parameter));
    }
  }

  // Iteration also visits the types that are added during it.
  for (const type of types) for (const referenced of listReferencedTypes(type)) types.add(referenced);
  return [...classNames].sort();
}

test('the only classes that the public types reach are the two error classes', () => {
  expect(listReachableClasses(ENTRY_POINTS)).toEqual(['ApiError', 'Refusal']);
});
