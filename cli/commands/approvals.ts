import type { Command } from 'commander';
import type { Decision } from '../../runtime/operations/commands/approvals.ts';
import { renderApproval } from '../render/approval.ts';
import { collectPages, connect } from '../connection.ts';
import { addClientCommand, type ClientOptions, formatExamples } from '../options.ts';
import { printReply } from '../terminal.ts';

const APPROVAL_ID_HELP = "the approval's w number";
const APPROVED_LABELS = {
  once: 'Approved',
  job: 'Approved for the rest of its job',
  always: 'Approved, and its rules were saved in the config',
};

type ApproveOptions = ClientOptions & { forJob?: boolean; always?: boolean; rule?: string[] };

async function listApprovals(options: ClientOptions): Promise<void> {
  const approvals = await collectPages(
    connect(options).pages('GET /api/approvals'),
    (page) => page.approvals,
  );
  printReply(options, { approvals, total: approvals.length }, ({ total }) =>
    total === 0
      ? 'Nothing is waiting for approval.'
      : [`Waiting for approval (${total}):`, ...approvals.map(renderApproval)].join('\n\n'),
  );
}

async function decideApproval(id: string, body: Decision, options: ClientOptions): Promise<void> {
  const decided = await connect(options).call('POST /api/approvals/:id', { id, body });
  const outcome = body.decision === 'deny' ? 'Denied' : APPROVED_LABELS[body.scope];
  printReply(options, decided, () => `${outcome}: ${renderApproval(decided)}`);
}

export function register(program: Command): void {
  const approvals = program
    .command('approvals')
    .description('list, approve and deny the commands that wait for a person')
    .addHelpText('after', formatExamples('approvals', 'approvals approve w43', 'approvals deny w43'));

  addClientCommand(approvals, 'list', { isDefault: true })
    .description('show each waiting command whole, with who asks')
    .addHelpText('after', formatExamples('approvals list'))
    .action(listApprovals);

  addClientCommand(approvals, 'approve')
    .description('let a command run')
    .argument('<id>', APPROVAL_ID_HELP)
    .option('--for-job', 'also approve the same command for the rest of its job')
    .option('--always', 'also save the suggested rules, or those of --rule, in the config')
    .option(
      '--rule <rule>',
      'allow what this rule matches for the rest of its job (repeatable)',
      (rule, rules: string[] = []) => [...rules, rule],
    )
    .addHelpText(
      'after',
      formatExamples(
        'approvals approve w43',
        'approvals approve w43 --rule "shell(npm test *)"',
        'approvals approve w43 --always',
      ),
    )
    .action((id: string, options: ApproveOptions) => {
      const scope = options.always ? 'always' : options.forJob || options.rule ? 'job' : 'once';
      return decideApproval(id, { decision: 'approve', scope, rules: options.rule }, options);
    });

  addClientCommand(approvals, 'deny')
    .description('refuse a command; the agent is told, and carries on')
    .argument('<id>', APPROVAL_ID_HELP)
    .option('--reason <text>', 'what to tell the agent')
    .addHelpText('after', formatExamples('approvals deny w43 --reason "Not on production"'))
    .action((id: string, options: ClientOptions & { reason?: string }) =>
      decideApproval(id, { decision: 'deny', scope: 'once', reason: options.reason }, options),
    );
}
