/** Matches a Chat Completions or Anthropic event with only a text delta. Captures prefix, text and suffix. */
const TEXT_EVENT =
  /^((?:event: \w+\n)?data: [^\n]*?"delta":\{(?:"role":"assistant",)?(?:"content"|"reasoning_content"|"type":"\w+_delta","(?:text|thinking|partial_json)"):")([^"\\\n]*(?:\\.[^"\\\n]*)*)("\}[^\n]*)$/;

/**
 * Merges adjacent server-sent events that differ only in their text delta. Each event passes through five
 * web streams in a provider package, which is most of a call's CPU time.
 */
export function mergeTextEvents(stream: string): string {
  const events = stream.split('\n\n');
  // The first and the last event may be incomplete, because a read can end anywhere.
  if (events.length < 4) return stream;
  const merged = events.slice(0, 1);
  let group: { before: string; text: string; after: string } | undefined;
  for (const event of events.slice(1, -1)) {
    const [, before, text = '', after = ''] = TEXT_EVENT.exec(event) ?? [];
    if (group && group.before === before && group.after === after) {
      group.text += text;
      merged[merged.length - 1] = before + group.text + after;
    } else {
      group = before === undefined ? undefined : { before, text, after };
      merged.push(event);
    }
  }
  return [...merged, events.at(-1)].join('\n\n');
}
