import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkPermission } from '../../../runtime/work/permissions.ts';
import { createTempDirectory } from '../../support/daemon.ts';
import { createPrincipal, createShellRequest } from './fixtures.ts';

const SEED = process.env.SEED ? Number(process.env.SEED) : undefined;
const RUNS = Number(process.env.RUNS ?? 2000);

const principal = createPrincipal({ allow: ['shell(tool test *)', 'shell(list *)'] });
const isAdmitted = (script) => checkPermission(createShellRequest(script), principal).decision === 'allow';

/** Fills the `%` holes of one of `templates` with values of `inner`. */
const fillTemplate = (templates, inner) =>
  fc
    .tuple(fc.constantFrom(...templates), inner, inner)
    .map(([template, ...values]) => template.replaceAll('%', () => values.shift()));

const SIMPLE_COMMANDS = fc.oneof(
  { weight: 6, arbitrary: fc.constantFrom('tool test', 'list', 'list a', `t"oo"l 'test' b`, 'list $X') },
  fc.constantFrom('other', 'tool deploy', 'tool', 'tool $X', 'X=1 list', 'PATH=.', 'list >file', '$X list'),
);
const COMPOUNDS = [
  ...['% ; %', '% && %', '% || %', '% | %', '% |& %', '% & %', '%\n%', '( % )', '{ %; }', '! %', 'time %'],
  ...['if %; then %; fi', 'for x in a; do %; done', 'case a in a) %;; esac', 'list() { %; }; list'],
  ...['list $( % )', 'list "$( % )"', 'list `%`', 'list "`%`"', 'list <( % )', 'list > >( % )', 'X=$( % )'],
  ...['list ${X:-$( % )}', 'list $(( $( % ) ))', 'list <<< "$( % )"', 'list {a,$( % )}', 'list [$( % )]'],
  ...['list <<E\n$( % )\nE\n%', "list <<'E'\n%\nE\n%", 'list <<-E\n\t`%`\n\tE', 'list <<E\nE\\\n\n%\nE'],
  ...["list '%'", 'list "%"', "list $'%'", 'list # %\n%', 'list a#; %', 'list \\; %', '[[ $( % ) ]]'],
];
/** Fragments that change how the text around them is tokenized. */
const FRAGMENTS = [
  ...['\\', '\\\n', "'", '"', '`', '$', '$(', '${', '(', ')', '{', '}', '[', ']', '#', ';', '&', '|', '\n'],
  ...['\r', '\t', ' ', '\u00a0', '<', '>', '<<', '!', '=', '*', '~', "$'", "\\'", '$[', '@(', ';other;'],
];

const { compound } = fc.letrec((tie) => ({
  compound: fc.oneof({ maxDepth: 3 }, SIMPLE_COMMANDS, {
    weight: 3,
    arbitrary: fillTemplate(COMPOUNDS, tie('compound')),
  }),
}));
const mutations = fc.array(fc.tuple(fc.nat(), fc.constantFrom(...FRAGMENTS)), { maxLength: 3 });
const scripts = fc.tuple(compound, mutations).map(([script, insertions]) =>
  insertions.reduce((text, [position, fragment]) => {
    const index = position % (text.length + 1);
    return text.slice(0, index) + fragment + text.slice(index);
  }, script),
);

test('Bash runs only the named commands, and writes no file, for every script that the rules admit', async () => {
  const [directory, logFile] = [createTempDirectory(), join(createTempDirectory(), 'log')];
  // No program is on the PATH, so Bash reports each command to this function and runs nothing.
  const prelude = `PATH=/nonexistent; command_not_found_handle() { printf '%s\\0' "$X|$1|$2" >>${logFile}; }`;
  let admittedCount = 0;
  let commandCount = 0;
  await fc.assert(
    fc.property(scripts, (script) => {
      if (!isAdmitted(script)) return;
      admittedCount++;
      writeFileSync(logFile, '');
      spawnSync('/bin/bash', ['--norc', '-c', `${prelude}; ${script}`], {
        cwd: directory,
        env: {},
        timeout: 30_000,
      });
      const commands = readFileSync(logFile, 'utf8').split('\0').slice(0, -1);
      commandCount += commands.length;
      expect(commands.filter((command) => !/^\|(list\||tool\|test$)/.test(command))).toEqual([]);
      expect(readdirSync(directory)).toEqual([]);
    }),
    { numRuns: RUNS, seed: SEED },
  );
  expect(admittedCount).toBeGreaterThan(RUNS / 20);
  expect(commandCount).toBeGreaterThan(admittedCount);
});
