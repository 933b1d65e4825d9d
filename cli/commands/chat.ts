import { type Command, Option } from 'commander';
import type { ChatOptions } from '../chat/prepare.ts';
import { addClientCommand, formatExamples } from '../options.ts';
import { addWorkspaceOptions } from '../workspace-options.ts';

export function register(program: Command): void {
  const command = addWorkspaceOptions(addClientCommand(program, 'chat'))
    .summary('talk with an agent in the terminal')
    .description(
      'Talk with an agent. Its turns run in the daemon, and outlive the terminal. Type /help for more.',
    )
    .option('--agent <name>', "a configured agent (default: the config's default_agent)")
    .addOption(
      new Option('--session <id>', 'carry on with a conversation').conflicts([
        'agent',
        'continue',
        'directory',
        'worktree',
      ]),
    )
    .option('-c, --continue', 'carry on with your latest conversation')
    .option('--daemon', 'changes nothing: a chat always runs in the daemon')
    .addHelpText(
      'after',
      formatExamples('chat', 'chat -C .', 'chat --agent reviewer', 'chat --continue', 'chat < questions.txt'),
    )
    .action(async (options: ChatOptions) => {
      if (options.json) throw new Error('A chat has no JSON form. For a script, use "troupe run --json".');
      await (await import('../chat/chat.ts')).chat(options);
    });
  command.options.find(({ long }) => long === '--json')?.hideHelp();
}
