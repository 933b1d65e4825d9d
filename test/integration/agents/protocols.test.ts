import { expect, test } from 'vitest';
import { createProse } from '../../support/modes.ts';
import { PROVIDER_BY_PROTOCOL, requestSpawn, startModelDaemon } from '../../support/model-daemon.ts';

const REGIONS = ['north', 'south', 'east'];
const TASK = `Audit every region. ${createProse(3000)} Never email a customer.`;
const createObjectSchema = (properties) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
});
const Finding = createObjectSchema({ region: { enum: REGIONS }, note: { type: 'string' } });
const Report = createObjectSchema({ findings: { type: 'array', items: Finding } });

test.for(Object.keys(PROVIDER_BY_PROTOCOL))(
  'a run delegates, survives a truncated reply, a 429 and a compaction, and returns validated output (%s)',
  async (protocol) => {
    const findings = REGIONS.map((region, index) => ({ region, note: createProse(2000, index) }));
    const report = JSON.stringify({ findings });
    let requestCount = 0;
    const { daemon, server } = await startModelDaemon(
      ({ task, tools, last, messages }) => {
        const reasoning = createProse(500, ++requestCount);
        const prompt = messages.map(({ text }) => text).join('\n');
        if (requestCount === 2) return { status: 429, headers: { 'retry-after': '1' } };
        if (tools.length === 0) return { text: 'Three sub-agents were started.' };
        if (REGIONS.includes(task))
          return { reasoning, text: JSON.stringify(findings[REGIONS.indexOf(task)]) };
        if (requestCount === 1) {
          const calls = REGIONS.flatMap((region) => requestSpawn(region, { output_schema: Finding }).calls);
          return { reasoning, calls, usage: { input: 80_000, output: 300 } };
        }
        if (!findings.every(({ note }) => prompt.includes(note)))
          return { reasoning, text: 'Waiting for them.' };
        return last.text.includes('cut off')
          ? { text: report.slice(3000) }
          : { reasoning, text: report.slice(0, 3000), truncated: true };
      },
      { protocol, model: { context_window: 100_000, usd_per_mtok_in: 3, usd_per_mtok_out: 15 } },
    );

    const { run_id } = await daemon.startRun(TASK, { output_schema: Report, budget_usd: 5 });

    expect(await daemon.waitForEnd(run_id)).toMatchObject({ state: 'succeeded', output: { findings } });
    expect((await daemon.listEvents(run_id)).map(({ type }) => type)).toEqual(
      expect.arrayContaining(['compaction_finished', 'correction_requested']),
    );
    expect(server.requests.at(-1).messages[0].text).toContain(TASK);
  },
);
