/** Substrings that mark a credential anywhere in a name: `PGPASSWORD`, `npm_config__authToken`. */
const CREDENTIAL_WORD =
  /(PASSWORD|PASSWD|PASSPHRASE|SECRET|CREDENTIAL|(API|ACCESS|PRIVATE)_?KEY|TOKEN(?!IZER|S_|S$))/i;
/** Suffixes that mark a credential: `STRIPE_KEY`, `MYSQL_PWD`, `SSHPASS`, but not `PWD`. */
const CREDENTIAL_SUFFIX =
  /(_(KEYS?|KEY_BASE|PWD?|PAT|AUTH|AUTH_CONFIG|AUTHORIZATION|DSN|JWT|COOKIE|SALT|WEBHOOK(_URL)?)|(^|_|SSH|DB)PASS)(_?\d+)?$/i;
/** `GIT_CONFIG_KEY_0` holds the name of a git setting. */
const GIT_SETTING_NAME = /^GIT_CONFIG_KEY_\d+$/;
const FLAG_VALUE = /^(|0|1|true|false|yes|no|on|off)$/i;

const CREDENTIAL_VALUES = [
  // A URL with a password, or with a token as its user name.
  /:\/\/([^\s/:@]*:[^\s/@]+|[\w-]{20,})@/,
  // A connection string, a query, a command line or JSON.
  /(password|passwd|\bpwd|secret|token|(api|access|account)[_-]?key|[?&]sig)("\s*:\s*"|=)[^\s;&"]/i,
  /\b(Bearer|Basic) [\w.~+/=-]{16,}/i,
  /-----BEGIN [A-Z ]*PRIVATE KEY/,
  // A JSON Web Token.
  /\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\./,
  // The key prefixes of common services.
  /^(sk-|[sr]k_(live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AIza|npm_|hf_)[\w-]{20,}$/,
  /^https:\/\/(hooks\.slack\.com|discord(app)?\.com\/api\/webhooks)\//,
];

/** Whether the environment variable `name` looks like a credential, by its name or by its `value`. */
export function isCredentialVariable(name: string, value: string): boolean {
  if (FLAG_VALUE.test(value)) return false;
  return (
    CREDENTIAL_WORD.test(name) ||
    (CREDENTIAL_SUFFIX.test(name) && !GIT_SETTING_NAME.test(name)) ||
    CREDENTIAL_VALUES.some((pattern) => pattern.test(value))
  );
}

/** Returns the `names` whose variables hold a credential in `process.env`. */
export const filterCredentialVariables = (names: readonly string[]): string[] =>
  names.filter((name) => isCredentialVariable(name, process.env[name] ?? ''));
