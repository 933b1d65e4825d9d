import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runGit } from '../../os/git/git.ts';

/** It overrides the user's global config, so that git notices every change and compresses quickly. */
const GIT_CONFIG = `[core]
repositoryformatversion = 0
bare = false
filemode = true
symlinks = true
trustctime = true
checkstat = default
ignorecase = false
sparsecheckout = false
splitindex = false
untrackedcache = false
compression = 1
fsync = objects
`;
/** `info/attributes` overrides every `.gitattributes`, so git runs no filter and converts nothing. */
const GIT_ATTRIBUTES = '* -text -filter -ident -working-tree-encoding\n';

export const hashBlob = (content: Buffer): string =>
  createHash('sha1').update(`blob ${content.length}\0`).update(content).digest('hex');

const toLines = (oids: Iterable<string>) => Array.from(oids, (oid) => `${oid}\n`).join('');

/** The contents of files, in a git directory that all workspaces share. It has no commits and no refs. */
export class BlobStore {
  /** The uncompressed bytes written since the last `prune`. */
  writtenBytes = 0;

  constructor(readonly gitDir: string) {}

  /** Creates the git directory if it is missing. */
  async initialize(): Promise<void> {
    const { gitDir } = this;
    await navigator.locks.request(`${gitDir}/HEAD`, async () => {
      if (existsSync(join(gitDir, 'HEAD'))) return;
      for (const name of ['objects/pack', 'refs', 'info'])
        await mkdir(join(gitDir, name), { recursive: true, mode: 0o700 });
      await writeFile(join(gitDir, 'config'), GIT_CONFIG, { flush: true });
      await writeFile(join(gitDir, 'info/attributes'), GIT_ATTRIBUTES, { flush: true });
      await writeFile(join(gitDir, 'HEAD.new'), 'ref: refs/heads/main\n', { flush: true });
      await rename(join(gitDir, 'HEAD.new'), join(gitDir, 'HEAD'));
    });
  }

  /** Runs `action`, during which `prune` deletes nothing. Calls must not be nested. */
  preventPruning<Result>(action: () => Promise<Result>): Promise<Result> {
    return navigator.locks.request(this.gitDir, { mode: 'shared' }, action);
  }

  async write(contents: Buffer[], signal: AbortSignal): Promise<void> {
    if (contents.length === 0) return;
    const commands = contents.flatMap((content) => [Buffer.from(`blob\ndata ${content.length}\n`), content]);
    const input = Buffer.concat(commands);
    this.writtenBytes += input.length;
    await this.#run(['fast-import', '--quiet', '--depth=0'], input, signal);
  }

  /** Returns the contents by id. A missing blob has no entry. */
  async read(oids: Iterable<string | undefined>): Promise<Map<string | undefined, Buffer>> {
    const contents = new Map<string | undefined, Buffer>();
    const output = await this.#query('--batch', oids);
    for (let offset = 0; offset < output.length;) {
      const start = output.indexOf('\n', offset) + 1;
      const [oid, , size] = output.toString('latin1', offset, start - 1).split(' ');
      if (size !== undefined) contents.set(oid, output.subarray(start, start + Number(size)));
      offset = size === undefined ? start : start + Number(size) + 1;
    }
    return contents;
  }

  /** Returns those of `oids` that are stored. */
  async findStored(oids: Iterable<string | undefined>): Promise<Set<string | undefined>> {
    return new Set((await this.#query('--batch-check', oids)).toString().match(/^\w+(?= blob)/gm));
  }

  /** Deletes every blob except those that `listRetained` returns. Nothing is written in between. */
  async prune(listRetained: () => Promise<Iterable<string>>, signal: AbortSignal): Promise<void> {
    await navigator.locks.request(this.gitDir, { signal }, async () => {
      this.writtenBytes = 0;
      const retained = (await this.findStored(await listRetained())) as Set<string>;
      if (!existsSync(this.gitDir)) return;
      const objects = join(this.gitDir, 'objects');
      const args = ['pack-objects', '--quiet', '--window=0', join(objects, 'pack/pack')];
      const packId = (await this.#run(args, toLines(retained), signal)).toString().trim();
      const obsolete = [
        ...(await readdir(objects)).filter((name) => name !== 'pack'),
        ...(await readdir(join(objects, 'pack')))
          .filter((name) => !name.includes(packId))
          .map((name) => `pack/${name}`),
      ];
      for (const name of obsolete) await rm(join(objects, name), { recursive: true, force: true });
    });
  }

  async #query(option: string, oids: Iterable<string | undefined>): Promise<Buffer> {
    const input = toLines(new Set(oids).values().filter((oid) => oid !== undefined));
    if (input === '' || !existsSync(this.gitDir)) return Buffer.alloc(0);
    return this.#run(['cat-file', option, '--buffer'], input);
  }

  #run(args: string[], input: Buffer | string, signal?: AbortSignal): Promise<Buffer> {
    return runGit(this.gitDir, args, { env: { GIT_DIR: this.gitDir }, input, signal });
  }
}
