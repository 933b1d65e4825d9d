import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { serveRpc } from '../harness/rpc.js';
import { FINAL_WORD } from '../harness/model.js';

const [modelUrl, workspace] = process.argv.slice(2);

export const baseURL = `${modelUrl}/v1`;

export const readFileTool = {
  description: 'Reads a text file.',
  schema: z.object({ path: z.string() }),
  run: ({ path }) => readFile(join(workspace, path), 'utf8'),
};

/** Runs `turn`, which returns its last reply, in concurrent in-process loops, without HTTP or a store. */
export function serveTurns(turn) {
  serveRpc({
    async run({ connections, seconds }) {
      const start = performance.now();
      let turns = 0;
      const loop = async () => {
        while (performance.now() - start < seconds * 1000) {
          const reply = await turn('Hello from the benchmark');
          if (!reply.endsWith(FINAL_WORD)) throw new Error(`A turn ended early, with "${reply}".`);
          turns++;
        }
      };
      await Promise.all(Array.from({ length: connections }, loop));
      return { turns, perSecond: (turns * 1000) / (performance.now() - start) };
    },
  });
}
