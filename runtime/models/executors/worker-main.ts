import { callModel } from '../call.ts';
import { runFileTool } from '../../os/files/files.ts';
import { serveEffects } from './protocol.ts';

// The IPC channel closes on any daemon exit, including SIGKILL. A failed send is followed by this event.
process.on('disconnect', () => process.exit());

serveEffects(
  {
    send: (reply) => process.send?.(reply, undefined, undefined, () => {}),
    listen: (receive) => process.on('message', receive),
  },
  { callModel, runFileTool },
);
