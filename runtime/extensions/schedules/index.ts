import type { Settings } from '../../config/settings.ts';
import type { StatusProblem } from '../../operations/context.ts';
import { defineExtension } from '../../operations/extension.ts';
import { channelsConfig } from '../channels/config.ts';
import { channelsExtension } from '../channels/index.ts';
import { migrations } from './migrations.ts';
import { Schedules } from './schedules.ts';

function* findBrokenReferences(schedules: Schedules, { agents, config }: Settings): Generator<StatusProblem> {
  const { channels } = channelsConfig.read(config);
  for (const { name, state } of schedules.all.values()) {
    if (state.nextAt === null && !state.paused) continue;
    const { agent, workflow, deliver } = state.definition;
    if (workflow !== undefined && !schedules.runtime.workflows.has(workflow)) {
      yield {
        problem: `The schedule "${name}" names the workflow "${workflow}", which is not in the app, so its runs fail.`,
        fix: `Add "${workflow}" to the app's workflows, or edit the schedule.`,
      };
    }
    if (agent !== undefined && !agents.has(agent)) {
      yield {
        problem: `The schedule "${name}" names the agent "${agent}", which is not in the config, so its runs fail.`,
        fix: `Add [agents.${agent}], or edit the schedule.`,
      };
    }
    if (!deliver) continue;
    const { channel, recipient } = deliver;
    if (Object.hasOwn(channels, channel) && channels[channel]?.allow.includes(recipient)) continue;
    yield {
      problem: `The schedule "${name}" delivers to ${channel}:${recipient}, which is not in the config, so its results are not sent.`,
      fix: `Add [channels.${channel}] with "${recipient}" in allow, or edit the schedule.`,
    };
  }
}

export const schedulesExtension = defineExtension({
  name: 'schedules',
  requires: { channels: channelsExtension },
  migrations,
  findBrokenReferences,
  async start(context, { channels }) {
    const schedules = new Schedules(context, channels);
    await schedules.load();
    return schedules;
  },
});
