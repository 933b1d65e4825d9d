import { startDaemon } from '../harness/daemon.js';
import { postJobs } from '../harness/load.js';
import { startJobServer, startPostgres, startRedis } from '../harness/peers.js';
import { sampleAlternately, assertCount } from '../harness/timing.js';

export async function measure(context) {
  const servers = {
    bullmq: await startJobServer(context, 'bullmq-jobs', await startRedis(context, 'everysec')),
    dbos: await context.runOptional('DBOS', async () =>
      startJobServer(context, 'dbos', await startPostgres(context)),
    ),
    koa: await startJobServer(context, 'koa'),
    troupe: await startDaemon(context),
  };
  const present = Object.entries(servers).filter(([, server]) => server);
  const load = { connections: 64, seconds: context.selectSize(3, 0.2) };
  const { troupe, bullmq, dbos, koa } = await sampleAlternately(
    context.selectSize(5, 1),
    Object.fromEntries(
      present.map(([name, server]) => [name, async () => (await postJobs(server, load)).perSecond]),
    ),
  );
  for (const [name, server] of present)
    assertCount(`jobs in ${name}`, await server.countSucceededJobs(), server.responseCount);

  const line = { work: 'Waited jobs, 64 connections', unit: 'jobs/s', troupe };
  return [
    { ...line, peerName: 'BullMQ, AOF every second', peer: bullmq, goal: { faster: 2 } },
    { ...line, peerName: 'DBOS on PostgreSQL', peer: dbos },
    { ...line, peerName: 'Bare Koa, storing nothing', peer: koa },
  ].filter(({ peer }) => peer);
}
