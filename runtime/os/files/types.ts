/** The files that a listing or a search may reveal. */
export interface ReadFilter {
  /** A file that matches any of these is left out. */
  excludedGlobs: string[];
  /** A credential file is left out unless it matches a glob in each of these lists. */
  credentialGlobs: string[][];
}

/** Plain JSON, so that it can be sent to a worker or a node. */
export interface FileRequest {
  tool: 'read_file' | 'write_file' | 'edit_file' | 'list_files' | 'search_files';
  /** Already checked against the tool's schema. */
  args: unknown;
  workspace: string;
  /** Directories that are inaccessible even if they are inside the workspace. */
  hidden: readonly string[];
  /** Set when `workspace` is this owner's private one. A node substitutes its own directory for that owner. */
  owner?: string | undefined;
  /** What the permission check saw. The tool runs only if its path resolves to exactly these. */
  checkedPaths?: readonly string[];
  /** The daemon's app code, unless the permission check has allowed a write to app code. */
  appCode?: readonly string[];
  /** The version of the file that the caller has read, or null if it has read none. Absent for an unconditional write. */
  knownVersion?: string | null;
  readFilter?: ReadFilter;
  /** For a listing or a search: the caller's commands are sandboxed, so each result is confirmed. */
  isSandboxed?: boolean;
  /** For a write: changes nothing, and returns the change as a unified diff. */
  isPreview?: boolean;
}

export type FileResult =
  | {
      text: string;
      /** The file's version, if the caller now knows its content. */
      version?: string | undefined;
      /** `text` is one page of the file, not all of it. */
      isPartial?: boolean;
      /** A node has removed one of its own secrets from `text`. */
      isRedacted?: boolean;
    }
  /** Nothing was done: the path resolves to these, which differ from `checkedPaths` or are app code. */
  | { uncheckedPaths: string[]; isAppCode?: boolean | undefined };
