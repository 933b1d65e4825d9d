import picomatch from 'picomatch';

/* Patterns match at any depth and are case-insensitive. A directory pattern also matches its contents. */

/** Paths that git, a shell, an editor or an agent runtime executes, or reads commands from, automatically. */
const AUTO_EXECUTED_PATHS: readonly string[] = [
  // Git and its hook managers.
  ...['.git', '.gitconfig', '.gitmodules', '.config/git', '.githooks', '.git-hooks', '.husky', '.hg'],
  ...['.pre-commit-config.{yaml,yml}', '{,.}lefthook{,-local}.{yml,yaml,toml,json}', '.lefthook'],
  // Shells
  ...['.profile', '.bashrc', '.bashrc.d', '.bash_{profile,login,logout,aliases,completion}'],
  ...['.z{shrc,shenv,profile,login,logout}', '.{ksh,csh,tcsh}rc', '.config/{fish,nushell,powershell,direnv}'],
  ...['.envrc', '.direnv', '.direnvrc', '{,.}mise{,.local}.toml', '.tmux.conf', '.ripgreprc'],
  // Login sessions
  ...['.ssh', '.config/{autostart,systemd,environment.d}', '.{xinitrc,xprofile}', 'Library/LaunchAgents'],
  // Editors
  ...['.vscode', '*.code-workspace', '.devcontainer', '.devcontainer.json', '.idea', '.zed', '.helix'],
  ...['.{ex,vim,nvim}rc', '.nvim.lua', '.vim', '.config/nvim', '.emacs', '.emacs.d', '.dir-locals{,-2}.el'],
  // Agent runtimes
  ...['.mcp.json', '.claude', '.claude.json', '.codex', '.cursor', '.gemini', '.qwen', '.windsurf', '.kiro'],
  ...[
    '.continue',
    '.roo',
    '.opencode',
    'opencode.{json,jsonc}',
    '.aider.conf.yml',
    '.agents',
    '.github/hooks',
  ],
  ...['.pi/{extensions,settings.json}', 'troupe.toml'],
];

/** Files that hold credentials by convention. */
const CREDENTIAL_PATHS: readonly string[] = [
  ...['.env', '.env[._-]*', '*.env', '.envrc', '.dev.vars', '.flaskenv'],
  ...[
    '.ssh',
    '.gnupg',
    'id_{rsa,dsa,ecdsa,ed25519}{,_sk}',
    '*.{pem,key,p12,pfx,ppk,jks,keystore,kdbx,creds}',
  ],
  ...['.aws', '.azure', '.config/{gcloud,gh}', '.kube/config', 'kubeconfig', '.docker/config.json', '.s3cfg'],
  ...[
    '{.,_}netrc',
    '.git-credentials',
    '.npmrc',
    '.yarnrc{,.yml}',
    '.pypirc',
    '.pgpass',
    '.my.cnf',
    '.htpasswd',
    '.vault-token',
  ],
  ...['{.cargo,.gem}/credentials', '{,.}{credentials,secrets}.{json,yaml,yml,toml}', '.codex/auth.json'],
  ...['{client_secret,service[-_]account}*.json', '*.tfvars{,.json}', '*.tfstate{,.backup}'],
];

/** A template, such as `.env.example` or `sample.env`, or a public key. */
const NON_SECRET_PATH = /(^|[/._-])(example|sample|template|tmpl|dist)(\.env)?$|\.pub$/i;

/** Case-insensitive file systems also fold compatibility characters, and ignore zero-width ones. */
export const foldPath = (path: string): string => path.normalize('NFKC').replace(/\p{Cf}/gu, '');

/** Agents often read a git config, so it needs no approval, but a remote's URL can hold a token. */
export const isGitConfig = (absolutePath: string): boolean =>
  /\/\.git(\/(.*\/)?)?config$/i.test(absolutePath);

/** Matches a path or any ancestor. Segments are matched separately, since `**` skips `..` and newlines. */
function createMatcher(patterns: readonly string[]): (path: string) => boolean {
  const isMatch = picomatch([...patterns], { dot: true, nocase: true, flags: 'is' });
  return (path) => {
    const segments = foldPath(path).split('/');
    return segments.some(
      (segment, index) => isMatch(segment) || isMatch(`${segments[index - 1]}/${segment}`),
    );
  };
}

const matchesAutoExecutedPath = createMatcher(AUTO_EXECUTED_PATHS);

/** A file named HEAD turns its directory into a bare repository, with a config of its own. */
export const isAutoExecuted = (path: string): boolean =>
  matchesAutoExecutedPath(path) || /(^|\/)HEAD$/i.test(path);

const matchesCredentialPath = createMatcher(CREDENTIAL_PATHS);

export const isCredentialFile = (path: string): boolean =>
  matchesCredentialPath(path) && !NON_SECRET_PATH.test(path);
