import { diff } from '@codemirror/merge';

/** The line ranges of `base` that `edited` replaces. `diff` compares characters, so a line maps to one. */
function diffLines(base: string[], edited: string[]) {
  const codes = new Map(
    [...new Set([...base, ...edited])].map((line, code) => [line, String.fromCharCode(code)]),
  );
  const encode = (lines: string[]) => lines.map((line) => codes.get(line)).join('');
  return diff(encode(base), encode(edited)).map(({ fromA, toA, fromB, toB }) => ({
    from: fromA,
    to: toA,
    lines: edited.slice(fromB, toB),
  }));
}

/** A three-way merge by line. In a conflict, `mine` wins. */
export function merge(base: string, mine: string, theirs: string): { text: string; conflictCount: number } {
  const merged = base.split('\n');
  const myEdits = diffLines(merged, mine.split('\n'));
  const myEditKeys = new Set(myEdits.map((edit) => JSON.stringify(edit)));
  const theirEdits = diffLines(merged, theirs.split('\n')).filter(
    (edit) => !myEditKeys.has(JSON.stringify(edit)),
  );
  const nonConflicting = theirEdits.filter(
    (a) => !myEdits.some((b) => a.from === b.from || (a.from < b.to && b.from < a.to)),
  );
  for (const { from, to, lines } of [...myEdits, ...nonConflicting].sort((a, b) => b.from - a.from))
    merged.splice(from, to - from, ...lines);
  return { text: merged.join('\n'), conflictCount: theirEdits.length - nonConflicting.length };
}
