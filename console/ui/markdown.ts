import DOMPurify from 'dompurify';
import { Marked } from 'marked';

const escapeHtml = (text: string) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

const marked = new Marked({
  breaks: true,
  // With the HTML tokenizers disabled, tags are parsed as plain text.
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: { image: ({ raw }) => escapeHtml(raw), checkbox: ({ checked }) => (checked ? '☑ ' : '☐ ') },
});

const ALLOWED_TAGS =
  'p br hr h1 h2 h3 h4 h5 h6 strong em del code pre blockquote ul ol li a table thead tbody tr th td';

/** Renders sanitized DOM nodes, which run no script and load nothing. Each link has its URL as `title`. */
export function renderMarkdown(text: string): DocumentFragment {
  const fragment =
    DOMPurify.sanitize(marked.parse(text, { async: false }), {
      ALLOWED_TAGS: ALLOWED_TAGS.split(' '),
      ALLOWED_ATTR: ['href', 'start'],
      ADD_URI_SAFE_ATTR: ['start'],
      ALLOWED_URI_REGEXP: /^(https?|mailto):/i,
      RETURN_DOM_FRAGMENT: true,
    }) ?? new DocumentFragment();
  for (const link of fragment.querySelectorAll('a')) {
    Object.assign(link, { target: '_blank', rel: 'noopener noreferrer', title: link.href });
  }
  return fragment;
}
