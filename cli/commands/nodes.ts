import type { Command } from 'commander';
import type { NodeListing, NodeRow } from '../../runtime/extensions/nodes/view.ts';
import { connect } from '../connection.ts';
import { formatDuration, formatTable } from '../format.ts';
import { addClientCommand, type ClientOptions, formatExamples } from '../options.ts';
import { toSingleLine, printReply } from '../terminal.ts';

const NONE = '-';
const formatGibibytes = (bytes = 0) => (bytes / 2 ** 30).toFixed(1);

function toLines(node: NodeRow): (string[] | string)[] {
  const { last_seen_unix_ms: seen, labels = {}, work } = node;
  const omittedCount = node.runs + node.commands - work.length;
  const pairs = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  const formatIfSeen = (text: string) => (seen === undefined ? NONE : text);
  return [
    [
      node.name,
      node.state,
      formatIfSeen(`${formatDuration(Date.now() - (seen ?? 0))} ago`),
      node.version ?? NONE,
      formatIfSeen(`${node.slots_used}/${node.slots}`),
      formatIfSeen(`${node.load?.toFixed(2)}/${node.cores}`),
      formatIfSeen(
        `${formatGibibytes(node.memory_used_bytes)}/${formatGibibytes(node.memory_total_bytes)} GiB`,
      ),
      pairs.join(' ') || NONE,
    ],
    ...work.map(({ id, state, name }) => `  ${id} ${state}  ${toSingleLine(name)}`),
    ...(omittedCount > 0 ? [`  and ${omittedCount} more`] : []),
  ];
}

function formatNodeListing({ nats, nodes, waiting }: NodeListing): string {
  if (!nats) return 'This daemon has no nodes: it was started without --nats.';
  const heading = ['NAME', 'STATE', 'LAST SEEN', 'VERSION', 'SLOTS', 'LOAD', 'MEMORY', 'LABELS'];
  return [
    `Fleet "${nats.fleet}" on ${nats.url}${nats.connected ? '' : ' (NOT CONNECTED)'}`,
    nodes.length > 0
      ? formatTable([heading, ...nodes.flatMap(toLines)])
      : `No node has joined. Start one with "troupe node --nats ${nats.url}".`,
    ...waiting.map(({ runs, reason }) => `${runs} run(s) waiting for ${toSingleLine(reason)}`),
  ].join('\n');
}

async function printNodes(options: ClientOptions): Promise<void> {
  const pages = await Array.fromAsync(connect(options).pages('GET /api/nodes'));
  const [first] = pages;
  if (first) printReply(options, { ...first, nodes: pages.flatMap(({ nodes }) => nodes) }, formatNodeListing);
}

const ACTIONS = [
  ['drain', 'give a node no new runs, and let those that it has finish'],
  ['resume', 'give a drained node runs again'],
  ['forget', 'remove a lost node permanently, which completes the kills that wait for it'],
] as const;

export function register(program: Command): void {
  const nodes = program
    .command('nodes')
    .description('list and drain remote nodes')
    .addHelpText('after', formatExamples('nodes', 'nodes drain builder-1'));

  addClientCommand(nodes, 'list', { isDefault: true })
    .description('show each node with its work, and the runs that wait for one')
    .addHelpText('after', formatExamples('nodes list'))
    .action(printNodes);

  for (const [action, description] of ACTIONS) {
    addClientCommand(nodes, action)
      .description(description)
      .argument('<name>', "the node's name")
      .addHelpText('after', formatExamples(`nodes ${action} builder-1`))
      .action(async (id: string, options: ClientOptions) => {
        const node = await connect(options).call(`POST /api/nodes/:id/${action}`, { id });
        printReply(
          options,
          node,
          () => `Node ${node.name} is ${action === 'forget' ? 'forgotten' : node.state}.`,
        );
      });
  }
}
