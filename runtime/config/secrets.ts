import { z } from 'zod';
import { isRecord } from '../lib/json.ts';
import type { KeyPath } from './key-locator.ts';

/* The config contains the names of secret environment variables, never their values. */

export const SECRET_HINT = 'Put the secret in an environment variable, and name that variable in';

/** The tables of an agent or a server whose keys the user chooses. */
const USER_KEYED_TABLES = new Set(['env', 'labels']);

/** A user name is often a token, and `fetch` rejects such a URL with an error that contains it. */
export function hasCredentials(url: string): boolean {
  const { username, password } = new URL(url);
  return username + password !== '';
}

export const HttpUrl = z
  .url({ protocol: /^https?$/, abort: true })
  .refine(
    (url) => !hasCredentials(url),
    `must not hold a password or a user name. ${SECRET_HINT} a key that ends in _env`,
  );

export function readSecret(variable: string): string {
  const secret = process.env[variable];
  if (!secret) throw new Error(`The config names ${variable}, which is not set for the daemon.`);
  return secret;
}

/** Every key that ends in `_env`, with the variable or variables that it names. */
export function listEnvKeys(table: object, path: KeyPath = []): { path: KeyPath; name: string }[] {
  return Object.entries(table).flatMap(([key, value]: [string, unknown]) => {
    const keyPath = [...path, key];
    const isUserKeyed =
      path.length === 0 ? key === 'playbooks' : path.length === 2 && USER_KEYED_TABLES.has(key);
    if (isRecord(value)) return isUserKeyed ? [] : listEnvKeys(value, keyPath);
    if (!key.endsWith('_env')) return [];
    if (Array.isArray(value))
      return value.map((name: string, index) => ({ path: [...keyPath, index], name }));
    return typeof value === 'string' ? { path: keyPath, name: value } : [];
  });
}
