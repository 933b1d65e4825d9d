import { defineExtension } from '../../operations/extension.ts';
import { Checkpoints } from './checkpoints.ts';
import { checkpointsSection } from './config.ts';
import { migrations } from './tables.ts';

export const checkpointsExtension = defineExtension({
  name: 'checkpoints',
  config: checkpointsSection,
  migrations,
  async start(context) {
    const checkpoints = new Checkpoints(context);
    await checkpoints.restore();
    context.changeRecorder = checkpoints;
    return checkpoints;
  },
});
