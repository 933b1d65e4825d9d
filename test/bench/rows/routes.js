import { routes } from '../../../dist/http/routes/index.js';
import { populate } from '../harness/populate.js';
import { sampleAlternately, measureMs } from '../harness/timing.js';

const listCommands = ({ run }) => [
  ['tasks', 'list'],
  ['jobs'],
  ['approvals'],
  ['diagnostics'],
  ['logs', run],
];

/** The value of `:id`, from the first key that is a prefix of the route's path. */
const getIdsByPath = ({
  batch,
  run,
  job,
  session,
  delivery,
  message,
  plan,
  savedCase,
  comparison,
  workflowRun,
}) => ({
  '/api/runtime/tasks/:id/children': batch,
  '/api/runtime/tasks/:id/reach': batch,
  '/api/runtime/tasks/:id': run,
  '/api/runs/:id/transitions': workflowRun,
  '/api/workflows/:id': 'counter',
  '/api/runs/:id': run,
  '/api/jobs/:id': job,
  '/api/sessions/:id': session,
  '/api/deliveries/:id': delivery,
  '/api/messages/:id': message,
  '/api/runtime/addresses/:id': run.slice(0, 8),
  '/api/schedules/:id': 'daily',
  '/api/channels/:id': 'hook',
  '/api/plans/:id': plan,
  '/api/evolution/agents/:id': 'echo',
  '/api/evolution/cases/:id': savedCase,
  '/api/evolution/comparisons/:id': comparison,
});

const getQueriesByPath = ({ version }) => ({
  '/signin': '?code=expired',
  '/api/memory/search': '?q=fact',
  '/api/evolution/agents/:id/prompt': `?version=${version}`,
});

function buildUrl(path, ids) {
  const [, id] = Object.entries(getIdsByPath(ids)).find(([start]) => path.startsWith(start)) ?? [];
  const address = id === undefined ? path : path.replace(':id', id);
  if (address.includes(':')) throw new Error(`rows/routes.js has no example for ${path}.`);
  return address + (getQueriesByPath(ids)[path] ?? '');
}

export async function measure(context) {
  const typical = await populate(context, 1);
  const tenfold = await populate(context, 10);

  const lines = [];
  async function compare(name, rounds, request) {
    try {
      const createSampler = (size) => () => measureMs(() => request(size));
      const samples = await sampleAlternately(rounds, {
        troupe: createSampler(tenfold),
        peer: createSampler(typical),
      });
      lines.push({ work: `\`${name}\`, tenfold`, unit: 'ms', peerName: 'The usual size', ...samples });
    } catch (error) {
      context.notes.push(`${name} was NOT TIMED: ${error.message.trim().split('\n').at(-1)}`);
    }
  }

  for (const route of Object.keys(routes).filter((key) => key.startsWith('GET '))) {
    await compare(route, context.selectSize(21, 1), ({ daemon, ids }) =>
      daemon.send('GET', buildUrl(route.slice(4), ids)),
    );
  }
  for (const [index, args] of listCommands({ run: '<id>' }).entries()) {
    await compare(`troupe ${args.join(' ')}`, context.selectSize(5, 1), ({ daemon, ids }) =>
      daemon.runCli(...listCommands(ids)[index]),
    );
  }
  return lines;
}
