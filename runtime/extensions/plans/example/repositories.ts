import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { openGit } from '../../../os/git/git.ts';

const PLAN = `name = "example"
packets = "api/tasks"
agent = "example-worker"
reviewer = "example-reviewer"
supervisor = "example-supervisor"
verify = "test -s README.md"

[repos]
api = "api"
web = "web"

[[tasks]]
id = "changelog"
title = "List what was merged"
command = "git log --first-parent --format='- %s' > CHANGELOG.md; sleep 2"
depends_on = ["DEMO-2", "DEMO-3"]
`;

const formatCheckboxes = (...files: string[]) => files.map((file) => `- [ ] Add \`${file}\``).join('\n');

const createPacketFile = (id: string, title: string, ...sections: string[]) => ({
  [`api/tasks/${id}/PROMPT.md`]: `${[`# Task: ${id} - ${title}`, ...sections].join('\n\n')}\n`,
});

const FILES = {
  'plan.toml': PLAN,
  'api/README.md': 'A scratch repository for the example plan. It holds the task packets.\n',
  'web/README.md': 'A second scratch repository for the example plan.\n',
  ...createPacketFile(
    'DEMO-1',
    'Store accounts',
    '## Review Level: 2',
    '### Step 1: Schema',
    formatCheckboxes('accounts.sql', 'accounts.md'),
  ),
  ...createPacketFile(
    'DEMO-2',
    'Sign in, across both repositories',
    '## Dependencies\n\n- DEMO-1',
    '### Step 1: Route and page',
    '#### Segment: api',
    formatCheckboxes('sign-in.md', 'sessions.sql'),
    '#### Segment: web',
    formatCheckboxes('sign-in.html', 'sign-in.css'),
  ),
  ...createPacketFile(
    'DEMO-3',
    'Landing page',
    '## Execution Target\n\nRepo: web',
    '### Step 1: Page',
    formatCheckboxes('index.html'),
    '### Step 2: Style',
    formatCheckboxes('index.css'),
  ),
};

/** Writes the example plan and its two repositories to a new directory, and returns its path. */
export async function createExample(workspace: string): Promise<string> {
  const directory = await mkdtemp(join(workspace, 'example-plan-'));
  for (const [name, text] of Object.entries(FILES)) {
    await mkdir(dirname(join(directory, name)), { recursive: true });
    await writeFile(join(directory, name), text);
  }
  for (const repo of ['api', 'web']) {
    const git = openGit(join(directory, repo));
    await git.run('init', '--quiet', '--initial-branch=main');
    await git.run('add', '--all');
    await git.run('commit', '--quiet', '-m', 'Start the example');
  }
  return directory;
}
