/** The version of each file that a conversation has read, so that a write cannot replace content that it has not seen. */
export const fileReads = `
  CREATE TABLE file_reads (
    thread INTEGER NOT NULL,
    path TEXT NOT NULL,
    version TEXT NOT NULL,
    redacted INTEGER NOT NULL,
    PRIMARY KEY (thread, path)
  );
`;
