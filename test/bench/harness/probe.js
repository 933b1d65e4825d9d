// Preloaded into a daemon whose memory is measured.
import { serveRpc } from './rpc.js';

// The daemon's own workers must not inherit the preload.
process.execArgv.length = 0;

serveRpc({
  async getMemoryUsage() {
    globalThis.gc();
    // Objects that finalizers release are freed by a second collection.
    await new Promise(setImmediate);
    globalThis.gc();
    return process.memoryUsage();
  },
});
