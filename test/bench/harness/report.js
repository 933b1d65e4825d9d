import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { BENCH } from './context.js';
import { median } from './timing.js';

const DOC = join(BENCH, '../../docs/benchmarks.md');
const HEADINGS = ['Row', 'Work', 'Troupe', 'Beside', 'Its figure', 'Ratio', 'Goal', 'Met'];

/**
 * Adds the medians, the ratio and whether the goal is met to one of a row's lines:
 *
 *     { work, unit, troupe, peerName?, peer?, goal? }
 *
 * `troupe` and `peer` are a value or its samples. A unit that ends in "/s" is
 * a rate, and any other is a cost. `goal` is `{ faster: 2 }` (twice as fast as the peer), `{ within: 3 }`
 * (at most three times its cost) or `{ under: 100 }` (in the line's unit).
 */
export function evaluate(line) {
  const { unit, goal = {} } = line;
  const samples = { troupe: [line.troupe].flat(), peer: [line.peer ?? []].flat() };
  const troupe = median(samples.troupe);
  const peer = line.peer === undefined ? undefined : median(samples.peer);
  if (!Number.isFinite(troupe)) throw new Error(`"${line.work}" has no finite value for troupe.`);

  const isRate = unit.endsWith('/s');
  const ratio = peer && (goal.faster && !isRate ? peer / troupe : troupe / peer);
  const [expected, met] = goal.faster
    ? [`${goal.faster}x as fast`, ratio >= goal.faster]
    : goal.within
      ? [`at most ${goal.within}x`, ratio <= goal.within]
      : goal.under
        ? [`under ${goal.under} ${unit}`, troupe < goal.under]
        : [];
  return { ...line, troupe, peer, ratio, expected, met, samples };
}

export function describeMachine() {
  const memory = Math.round(totalmem() / 2 ** 30);
  return `Measured on ${availableParallelism()} cores of ${cpus()[0].model} with ${memory} GiB, ${type()}, Node ${process.versions.node}.`;
}

const formatNumber = (value) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

const toCells = ({ row, lines }) =>
  lines.map(({ work, unit, troupe, peerName = '', peer, ratio, expected = '', met }) => [
    row,
    work,
    `${formatNumber(troupe)} ${unit}`,
    peerName,
    peer === undefined ? '' : `${formatNumber(peer)} ${unit}`,
    ratio === undefined ? '' : `${ratio.toFixed(2)}x`,
    expected,
    met === undefined ? '' : met ? 'yes' : 'no',
  ]);

/** Padded as Prettier pads it, so it reads well in a terminal and needs no formatting in the doc. */
export function formatTable(headings, rows) {
  const widths = headings.map((_, column) =>
    Math.max(...[headings, ...rows].map((row) => row[column].length)),
  );
  return [headings, widths.map((width) => '-'.repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`)
    .join('\n');
}

export const toTable = (results) => formatTable(HEADINGS, results.flatMap(toCells));

/** Replaces one row's lines in the doc's table. Figures from another machine are dropped, not mixed in. */
export function writeResults(result, file = DOC) {
  if (result.lines.length === 0) return;
  const machine = describeMachine();
  const fill = (section) => {
    const kept = (section.includes(machine) ? section.split('\n') : [])
      .filter((line) => line.startsWith('| '))
      .slice(2)
      .map((line) =>
        line
          .slice(1, -1)
          .split('|')
          .map((cell) => cell.trim()),
      )
      .filter(([row]) => row !== result.row);
    // By name, but with the long lists of pages and routes last.
    const key = ([row]) => (['pages', 'routes'].includes(row) ? `~${row}` : row);
    const rows = [...kept, ...toCells(result)].sort((a, b) => (key(a) > key(b)) - (key(a) < key(b)));
    return `\n\n${formatTable(HEADINGS, rows)}\n\n${machine}\n\n`;
  };
  writeFileSync(
    file,
    readFileSync(file, 'utf8').replace(/(?<=<!-- results -->).*(?=<!-- \/results -->)/s, fill),
  );
}
