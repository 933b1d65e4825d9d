import { hash } from 'node:crypto';
import Database from 'better-sqlite3';
import { describe, expect, it } from 'vitest';
import { getDatabasePath, openDatabase } from '../../../runtime/store/database.ts';
import { Store } from '../../../runtime/store/store.ts';
import { migrations } from '../../../runtime/tree/migrations/index.ts';
import { createTempDirectory } from '../../support/daemon.ts';

/** The SHA-256 of each released migration, in order. A release appends to this list and changes no entry. */
const RELEASED_DIGESTS = ['e2aaeeebab4d8f0358bb4778414d8fd92cd12e2bb4d364bad390339e014aa58b'];

function readSchema(dataDir) {
  using resources = new DisposableStack();
  const db = resources.adopt(openDatabase(dataDir, migrations), (opened) => opened.close());
  return {
    format: db.pragma('user_version', { simple: true }),
    objects: db.prepare('SELECT type, name, sql FROM sqlite_schema ORDER BY name').all(),
  };
}

it('keeps the text of every released migration', () => {
  const digests = migrations.map((sql) => hash('sha256', sql));
  expect(digests.slice(0, RELEASED_DIGESTS.length)).toEqual(RELEASED_DIGESTS);
});

it.each(migrations.map((_, index) => index + 1))(
  'migrates format %i to the schema of a new database',
  (format) => {
    const dataDir = createTempDirectory();
    new Database(getDatabasePath(dataDir))
      .exec(migrations.slice(0, format).join(';'))
      .exec(`PRAGMA application_id = 0x54525550; PRAGMA user_version = ${format}`)
      .close();

    const expected = readSchema(createTempDirectory());
    expect(expected.format).toBe(migrations.length);
    expect(readSchema(dataDir)).toEqual(expected);
  },
);

describe("an extension's migrations", () => {
  const CREATE = 'CREATE TABLE notes (text TEXT)';
  const INSERT = "INSERT INTO notes VALUES ('first')";

  /** Opens a store that has no table of the core except `meta`. */
  function withStore(dataDir, run) {
    const meta = 'CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID';
    using resources = new DisposableStack();
    run(resources.adopt(new Store(dataDir, [meta], { info() {}, error() {} }), (store) => store.close()));
  }
  const readValues = (store, sql) => store.db.prepare(sql).pluck().all();

  it('run once each per data directory, counted per extension', () => {
    const dataDir = createTempDirectory();
    withStore(dataDir, (store) => store.migrate('notes', [CREATE]));
    withStore(dataDir, (store) => store.migrate('notes', [CREATE, INSERT]));
    withStore(dataDir, (store) => {
      store.migrate('notes', [CREATE, INSERT]);
      store.migrate('other', ["INSERT INTO notes VALUES ('other')"]);
      expect(readValues(store, 'SELECT text FROM notes')).toEqual(['first', 'other']);
    });
  });

  it('write nothing when the list is empty or current', () => {
    withStore(createTempDirectory(), (store) => {
      store.migrate('notes', [CREATE]);
      store.db.pragma('query_only = ON');
      expect(() => store.migrate('notes', [CREATE])).not.toThrow();
      expect(() => store.migrate('empty', [])).not.toThrow();
      expect(() => store.migrate('notes', [CREATE, INSERT])).toThrow('its directory is writable');
    });
  });

  it('are rolled back together when one fails', () => {
    withStore(createTempDirectory(), (store) => {
      expect(() => store.migrate('notes', [CREATE, 'DROP TABLE missing'])).toThrow('no such table');
      expect(readValues(store, 'SELECT name FROM sqlite_schema')).toEqual(['meta']);
      expect(readValues(store, 'SELECT key FROM meta')).toEqual([]);
    });
  });

  it.each([[[CREATE]], [[]]])('refuse data that is newer than %j', (olderMigrations) => {
    withStore(createTempDirectory(), (store) => {
      store.migrate('notes', [CREATE, INSERT]);
      expect(() => store.migrate('notes', olderMigrations)).toThrow(
        new RegExp(
          `extension "notes" .* newer release .*format 2; this one reads up to ${olderMigrations.length}`,
        ),
      );
    });
  });
});
