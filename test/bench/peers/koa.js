import { serveWebhook } from './webhook.js';

let count = 0;

await serveWebhook(
  (message) => ({ response: message, response_id: `${++count}` }),
  () => count,
);
