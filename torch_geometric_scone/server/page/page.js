// Shows the view that the address names.

import { go, goToEntity, view } from './address.js';
import { get, oneAtATime } from './api.js';
import { $, button, count, element, fill, plural, quiet, shortened } from './dom.js';
import { pointAt, showInEditor, startEditor } from './editor.js';
import { showEntity } from './entity.js';
import { questionView, searchView, sparqlView, startView } from './queries.js';
import { reviewView } from './review.js';

const nextSignal = oneAtATime();
let schema;
let shown = {};
let lastAsked = {};

// Shows what the last job gives, however late an earlier one ends.
async function show(job) {
  const signal = nextSignal();
  $('status').textContent = 'Working…';
  $('error').hidden = true;
  fill($('result'));
  try {
    const [status, parts] = await job(signal);
    if (signal.aborted) return;
    $('status').textContent = status;
    fill($('result'), parts);
  } catch (error) {
    if (signal.aborted) return;
    $('status').textContent = '';
    fill($('error'), `${error.message}.`, error.place && view().sparql && pointAt(view().sparql, error.place));
    if (!schema && $('login').hidden) $('error').append(' ', button('Try again', () => show(job)));
    $('error').hidden = false;
  }
  const { top } = $('status').getBoundingClientRect();
  if (location.hash.length > 1 && (top < 0 || top > innerHeight * 0.6)) $('status').scrollIntoView();
}

function contentOf(asked, signal) {
  if (asked.sparql !== undefined) return sparqlView(asked, signal);
  if (asked.ask !== undefined) return questionView(asked, signal);
  if (asked.find !== undefined) return searchView(asked, signal);
  if (asked.review !== undefined) return reviewView(asked, schema, signal);
  return startView(schema, signal);
}

function render() {
  const { entity, ...asked } = view();
  const isReview = asked.review !== undefined;
  const before = shown;
  shown = { entity, key: JSON.stringify(asked) };
  if (entity !== before.entity) {
    showEntity(entity);
    if (shown.key === before.key) return; // The view beneath stays as it is.
  }
  if (!isReview) lastAsked = asked;
  [$('ask').hidden, $('choose').hidden] = [isReview, !isReview];
  [$('to-ask').ariaCurrent, $('to-review').ariaCurrent] = isReview ? [null, 'page'] : ['page', null];
  $('name').value = asked.find ?? '';
  showInEditor(schema);
  show(async (signal) => {
    await loadSchema(signal);
    return contentOf(asked, signal);
  });
}

function showSchema() {
  document.title = `${schema.name} · scone`;
  $('title').textContent = schema.name;
  $('sizes').textContent = `${count(schema.num_entities)} entities · ${plural(schema.num_facts, 'fact')} · ${plural(schema.num_values, 'value')}`;
  const example = (item) => Object.assign(
    button([element('span', {}, shortened(item.label)), quiet(count(item.count))], () => go({ sparql: item.query })),
    { title: item.name });
  const group = (kind) => schema[kind].length > 0
    && element('details', { open: true }, element('summary', {}, kind), schema[kind].map(example));
  fill($('schema'), ['classes', 'relations', 'attributes'].map(group));
  fill($('relation'), new Option('All relations', ''), schema.relations.map(({ name, label }) => new Option(shortened(label), name)));
}

// An update may have changed the graph since the last view.
async function loadSchema(signal) {
  const latest = await get('schema', {}, signal);
  if (JSON.stringify(latest) === JSON.stringify(schema)) return;
  schema = latest;
  showSchema();
}

function listen(id, type, act) {
  $(id).addEventListener(type, (event) => {
    event.preventDefault();
    act();
  });
}

async function start(signal) {
  await loadSchema(signal);
  startEditor(schema);
  addEventListener('popstate', render);
  addEventListener('going', render);
  render();
  return []; // That view takes over.
}

addEventListener('submit', (event) => event.preventDefault());
listen('find', 'submit', () => go({ find: $('name').value }));
listen('choose', 'change', () => go({ review: $('list').value, relation: $('relation').value || undefined }));
listen('to-ask', 'click', () => view().review !== undefined && go(lastAsked));
listen('to-review', 'click', () => go({ review: '' }));
listen('close', 'click', () => goToEntity());
$('entity').addEventListener('close', () => !$('entity').open && view().entity !== undefined && goToEntity());
listen('login', 'submit', () => {
  sessionStorage.setItem('token', $('token').value);
  location.reload();
});
show(start);
