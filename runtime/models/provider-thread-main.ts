import { type MessagePort, parentPort } from 'node:worker_threads';
import { localExecutor } from './executors/local.ts';
import { serveEffects } from './executors/protocol.ts';
import { createPortLink } from './provider-thread.ts';

// Node's web streams create an error at the end of every response, and no stack trace is read here.
Error.stackTraceLimit = 0;

serveEffects(createPortLink(parentPort as MessagePort), localExecutor);
