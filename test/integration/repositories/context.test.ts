import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { expect, test } from 'vitest';
import { requestShell, requestSpawn, startModelDaemon } from '../../support/model-daemon.ts';
import { issueToken } from '../access/fixtures.ts';
import { createRepository, writeFiles } from '../plans/fixtures.ts';

const createSkill = (frontMatter) => `---\n${frontMatter}\n---\nThe body of the skill.\n`;
const toCrlf = (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;

test('the system prompt has the environment, instructions, skills and spawnable agents', async () => {
  const helper = { model: 'local/small', description: 'Reviews a diff.' };
  const { daemon, listRequests } = await startModelDaemon(() => ({ text: 'Done.' }), {
    config: {
      agents: {
        reviewer: { ...helper, prompt: 'Review.' },
        bare: { model: 'local/small', prompt: 'Only this.', context: false },
        writer: { model: 'local/small', tools: [] },
      },
    },
  });
  const run = async (task, fields) => {
    const { work_id } = await daemon.startRun(task, fields);
    await daemon.waitForEnd(work_id);
    const [event] = await daemon.listEvents(work_id, 'context_loaded');
    return { system: listRequests(task)[0].system, ...event?.payload };
  };
  const files = {
    'AGENTS.md': 'Use tabs.\nRun make.\n',
    'CLAUDE.md': 'Shadowed.',
    'app/CLAUDE.md': 'Use spaces here.\n',
    'app/.agents/skills/release/SKILL.md': createSkill('name: release\ndescription: >\n  Cuts a\n  release.'),
    'app/.claude/skills/release/SKILL.md': createSkill('name: release\ndescription: A duplicate.'),
    'app/.claude/skills/2048/SKILL.md': createSkill('description: 2048'),
    'app/.claude/skills/manual/SKILL.md': createSkill('description: Manual.\ndisable-model-invocation: true'),
  };
  const repository = createRepository(daemon, 'repository', files);
  const workspace = join(repository, 'app');

  const { system, problems } = await run('plain', { workspace });
  expect(problems).toEqual([]);
  expect(system).toMatch(/^You are an AI agent[^]*- reviewer: Reviews a diff\./);
  expect(system).toMatch(/conversation: \d{4}-\d\d-\d\d[^]*Use tabs\.\nRun make\.[^]*Use spaces here\./);
  expect(system).toContain(`Working directory: ${workspace}\n`);
  expect(system).toContain('- release (.agents/skills/release/SKILL.md): Cuts a release.');
  expect(system).toContain('- 2048 (.claude/skills/2048/SKILL.md): 2048');
  expect(system).not.toMatch(/Shadowed|duplicate|Manual|The body|- writer/);

  for (const [name, encode] of Object.entries({
    crlf: toCrlf,
    utf16: (text) => Buffer.from(toCrlf(text), 'utf16le'),
  })) {
    writeFiles(
      repository,
      Object.fromEntries(Object.entries(files).map(([file, text]) => [file, encode(text)])),
    );
    expect((await run(name, { workspace })).system).toBe(system);
  }

  expect((await run('own', { workspace, agent: 'reviewer' })).system).toMatch(/^Review\.\n\n# [^]*Use tabs/);
  expect((await run('bare', { workspace, agent: 'bare' })).system).toBe('Only this.');
  expect((await run('no tools', { workspace, agent: 'writer' })).system).not.toMatch(
    /Use tabs|Working dir|reviewer/,
  );

  writeFiles(repository, {
    'AGENTS.md': 'é'.repeat(20_000),
    'app/AGENTS.md': Buffer.from('caf\xe9', 'latin1'),
    'app/.agents/skills/colon/SKILL.md': createSkill('description: Use when: asked'),
    'app/.agents/skills/list/SKILL.md': createSkill('description: [a, b]'),
    'app/.agents/skills/open/SKILL.md': '---\ndescription: Never closed.\n',
  });
  mkdirSync(join(workspace, '.agents/skills/pipe'));
  execFileSync('mkfifo', [join(workspace, '.agents/skills/pipe/SKILL.md')]);
  const odd = await run('odd', { workspace });
  expect(odd.system).toMatch(
    /é\n\[The rest of this file is omitted\.\][^]*Use spaces here[^]*Cuts a release/,
  );
  expect(odd.problems).toEqual(
    [
      /^AGENTS.md .*UTF-8/,
      /^\.\.\/AGENTS.md was cut.*32 KiB/,
      /colon.*not valid YAML.*line 2/,
      /list.*no "description"/,
      /open.*front matter between/,
      /pipe.*not a regular file/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );

  const secrets = { '.env': 'SECRET', '.ssh/notes.md': 'SECRET', 'docs/guide.md': 'A linked guide.' };
  writeFiles(daemon.root, { 'outside/SKILL.md': createSkill('description: SECRET') });
  writeFiles(daemon.dataDir, { 'workspaces/other/AGENTS.md': 'SECRET' });
  const targets = ['.env', '.ssh/notes.md', '../outside/SKILL.md', '../data/workspaces/other/AGENTS.md'];
  for (const [index, target] of targets.entries()) {
    const directory = join(daemon.root, `linked-${index}`);
    writeFiles(directory, { ...secrets, '.agents/skills/.keep': '' });
    symlinkSync(target, join(directory, 'AGENTS.md'));
    symlinkSync('docs/guide.md', join(directory, 'CLAUDE.md'));
    symlinkSync(join(daemon.root, 'outside'), join(directory, '.agents/skills/outside'));
    const linked = await run(target, { workspace: directory });
    expect(linked.system).toContain('A linked guide.');
    expect(linked.system).not.toContain('SECRET');
    expect(linked.problems).toEqual(Array(2).fill(expect.stringContaining('symbolic link')));
  }

  // The data directory is now inside a repository, whose instructions are the operator's.
  writeFiles(daemon.root, { '.git/HEAD': '', 'AGENTS.md': 'SECRET' });
  const { token } = await issueToken(daemon, 'app', 'client', { agents: ['main'] });
  await daemon.post('/webhook', { message: 'client' }, { token });
  expect(listRequests('client')[0].system).not.toMatch(/SECRET|reviewer/);
});

test.for(['openai', 'anthropic'])(
  'each request to %s extends the last one, across steps, turns, edited instructions and a restart',
  async (protocol) => {
    const { daemon, listRequests } = await startModelDaemon(
      ({ task, last }) => {
        if (task === 'child' || last.role === 'tool') return { text: 'Done.' };
        if (last.text === 'delegate') return requestSpawn('child');
        return last.text.startsWith('Sub-agent') ? { text: 'Noted.' } : requestShell('date +%N >> AGENTS.md');
      },
      { protocol },
    );
    const workspace = createRepository(daemon, 'repository', { 'AGENTS.md': 'Use tabs.\n' });
    const { session_id } = (await daemon.post('/api/sessions', { workspace })).body;
    const send = async (message) =>
      expect((await daemon.post(`/api/sessions/${session_id}/message`, { message })).status).toBe(200);
    await send('first');
    await send('second');
    await daemon.stop();
    const database = new Database(join(daemon.dataDir, 'troupe.db'));
    expect(database.prepare('SELECT count(*) FROM context_texts').pluck().get()).toBe(1);
    database.close();
    await daemon.start();
    await send('third');
    await send('delegate');

    const requests = listRequests('first');
    expect(requests.length).toBeGreaterThanOrEqual(8);
    // A cache breakpoint moves to the end of each request, and is not part of the cached content.
    const serialize = ({ body: { tools, system, messages } }) =>
      JSON.stringify([tools, system, messages], (key, value) =>
        key === 'cache_control' ? undefined : value,
      );
    for (const [index, request] of requests.slice(1).entries()) {
      const prefix = serialize(requests[index]).slice(0, -']]'.length);
      expect(serialize(request).slice(0, prefix.length)).toBe(prefix);
    }
    await expect.poll(() => listRequests('child')[0]?.system).toBe(requests[0].system);
    await daemon.post('/webhook', { message: 'new', workspace });
    expect(listRequests('new')[0].system).toMatch(/Use tabs\.\n\d+/);
  },
);
