import manifest from '../../package.json' with { type: 'json' };

/** The name and version that Troupe reports in protocol handshakes. */
export const PACKAGE_INFO = { name: manifest.name, version: manifest.version };
