/** Exposes `functions` to the parent's `Program.call` over IPC, and exits if the parent dies. */
export function serveRpc(functions) {
  process.on('message', async ({ name, args }) => {
    try {
      process.send({ value: await functions[name](...args) });
    } catch (error) {
      process.send({ error: error.stack });
    }
  });
  process.on('disconnect', () => process.kill(process.pid));
  console.log('rpc ready');
}
