import type { FileDiff } from '../../runtime/extensions/checkpoints/diff.ts';

/** Quotes a path that could be mistaken for another line or field of the patch. */
const quotePath = (path: string) => (/["\\\p{Cc}]/u.test(path) ? JSON.stringify(path) : path);

/** Formats one file's change as `git diff` does, so that `git apply` reads it. */
export function renderFileDiff({ path, old_mode, new_mode, patch, omitted }: FileDiff): string {
  const [oldPath, newPath] = [quotePath(`a/${path}`), quotePath(`b/${path}`)];
  const lines = [`diff --git ${oldPath} ${newPath}`];
  if (old_mode === null) lines.push(`new file mode ${new_mode}`);
  else if (new_mode === null) lines.push(`deleted file mode ${old_mode}`);
  else if (old_mode !== new_mode) lines.push(`old mode ${old_mode}`, `new mode ${new_mode}`);
  if (omitted) lines.push(`Not shown. ${omitted}`);
  if (patch) lines.push(`--- ${old_mode ? oldPath : '/dev/null'}`, `+++ ${new_mode ? newPath : '/dev/null'}`);
  return `${lines.join('\n')}\n${patch}`;
}

export const renderFileSummary = ({ status, path, additions, deletions }: FileDiff): string =>
  `${status.padEnd(8)}  ${quotePath(path)}  +${additions} -${deletions}`;
