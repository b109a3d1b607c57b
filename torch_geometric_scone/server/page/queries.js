// The views of the tab Ask. Each returns its status line and its parts.

import { go } from './address.js';
import { get, post } from './api.js';
import { button, element, fill, hint, plural, quiet } from './dom.js';
import { entityLink } from './facts.js';
import { table } from './table.js';

export async function sparqlView({ sparql, mode = 'ranked', floor = '50' }, signal) {
  const asked = { query: sparql, predicted: mode === 'ranked' ? null : 0 };
  if (mode === 'threshold') {
    asked.min_probability = Number(floor.replace(',', '.').replace('%', '')) / 100;
    if (!(asked.min_probability > 0 && asked.min_probability <= 1)) {
      throw new Error('The least probability is a percentage above 0 and up to 100');
    }
  }
  return table(await post('explain', asked, signal));
}

export async function questionView({ ask, reading }, signal) {
  const found = await post('ask', { question: ask, reading }, signal);
  const hints = [...found.warnings, ...found.hints];
  const readings = element('ul', {}, (found.alternatives ?? []).map((other) => element('li', {},
    button(other.reading, () => go({ ask, reading: other.number }), 'link'))));
  if (found.declined) return ['Not answered', [hints.map(hint), quiet('Reword it, or run one of these readings:'), readings]];
  const note = found.reading ? `Read as: ${found.reading}` : 'A question can be misread, so check the query that it became';
  const query = found.sparql && element('details', {},
    element('summary', { className: 'quiet' }, readings.children.length ? 'The query, and other readings' : 'The query'),
    element('pre', {}, found.sparql), button('Edit as SPARQL', () => go({ sparql: found.sparql })), readings);
  return table({ ...found, hints, note }, query);
}

export async function searchView({ find }, signal) {
  const found = await get('names', { text: find, top: 20 }, signal);
  const item = ({ name, label, term, classes }) => element('li', {}, entityLink(name, label), ' ', quiet([term, ...classes].join(' · ')));
  const list = element('ul', { className: 'facts card' }, found.map(item));
  setTimeout(() => list.querySelector('button')?.focus());
  return [`${plural(found.length, 'name')} near “${find}”`, found.length > 0 && list];
}

export function startView(schema, signal) {
  const examples = element('div', { className: 'controls examples' });
  if (schema.takes_questions) {
    fill(examples, quiet('Looking for example questions…'));
    get('examples', {}, signal).then(
      (questions) => fill(examples, questions.map((ask) => button(ask, () => go({ ask })))),
      (error) => fill(examples, hint(error.message)));
  }
  const start = schema.takes_questions ? 'Ask a question' : 'Run the query';
  return [`${start}, or pick a class, a relation or an attribute for an example.`,
    [examples, schema.assumption && element('p', { className: 'quiet' }, `${schema.assumption}.`)]];
}
