/** Console sign-ins that were ended before their cookie expired. */
export const signOuts = `
  CREATE TABLE sign_outs (id TEXT PRIMARY KEY, expires_at INTEGER NOT NULL) WITHOUT ROWID;
`;
