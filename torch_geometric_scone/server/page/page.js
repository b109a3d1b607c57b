// All that comes from the graph is set as text, and never as HTML.

const ROWS_AT_ONCE = 100;
const $ = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString('en');
const plural = (number, word) => `${count(number)} ${word}${number === 1 ? '' : 's'}`;
const shortened = (name) => (/^https?:/.test(name) && name.split(/[#/]/).pop()) || name;

const drafts = { sparql: '', english: '' };
let language = 'sparql';
let latest = 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return made;
}

const quiet = (text) => element('span', { className: 'quiet' }, text);
const hint = (text) => element('p', { className: 'hint' }, `${text}.`);
const button = (text, onclick, className = '') => element('button', { type: 'button', onclick, className }, text);

async function call(path, body) {
  const token = sessionStorage.getItem('token');
  const headers = { 'Content-Type': 'application/json' };
  if (token) headers.Authorization = `Basic ${btoa(unescape(encodeURIComponent(`:${token}`)))}`;
  const reply = await fetch(`api/${path}`, { method: body ? 'POST' : 'GET', body: JSON.stringify(body), headers });
  $('login').hidden = reply.status !== 401;
  if (reply.status === 401) {
    $('token').focus();
    throw new Error(token ? 'That is not the token' : 'Enter the token');
  }
  // A whole number that a float would round keeps its digits.
  const exact = (_, value, { source } = {}) => (Math.abs(value) >= 2 ** 53 && /^-?\d+$/.test(source) ? source : value);
  const text = await reply.text();
  const content = reply.headers.get('Content-Type')?.includes('json') ? JSON.parse(text, exact) : { detail: text };
  if (reply.ok) return content;
  throw new Error(content.detail[0]?.msg ?? content.detail);
}

// Shows what the last job gives, however late an earlier one ends.
async function show(job) {
  const own = ++latest;
  $('status').textContent = 'Working…';
  $('error').hidden = true;
  let [status, parts] = ['', []];
  try {
    [status, parts] = await job();
  } catch (error) {
    if (own === latest) Object.assign($('error'), { textContent: `${error.message}.`, hidden: false });
  }
  if (own !== latest) return;
  $('status').textContent = status;
  $('result').replaceChildren(element('div', {}, parts));
}

// Facts and their reasons

function badge(isKnown, probability, word = 'known') {
  const digits = probability < 0.001 ? '< 0.1%' : `${(100 * probability).toFixed(1)}%`;
  const text = isKnown ? word : `predicted${probability === null ? '' : ` ${digits}`}`;
  return element('span', { className: `badge ${isKnown ? 'known' : 'predicted'}` }, text);
}

function entityLink(name, label = name) {
  const link = button(shortened(label), () => openEntity(name), 'link');
  link.title = name;
  return link;
}

const labelOf = (labels, name) => (Object.hasOwn(labels, name) ? labels[name] : name);

function arrow(fact, labels) {
  const end = (name) => (name.startsWith('"') ? name : entityLink(name, labelOf(labels, name)));
  const relation = element('span', { className: 'relation' }, `${shortened(fact.relation)} →`);
  return [end(fact.head), relation, end(fact.tail)];
}

function claim(step, labels) {
  if (step.head !== undefined) return [arrow(step, labels), step.passage && quiet(` “${step.passage}”`)];
  const owner = entityLink(step.entity, labelOf(labels, step.entity));
  return [owner, step.pattern ? ` is not in { ${step.pattern} }` : ` has ${step.attribute} ${step.value}`];
}

function factList(steps, labels, isFolded = false) {
  const item = (step) => {
    const probability = step.score ?? step.probability;
    const support = (step.support ?? []).map((fact) => element('div', {}, arrow(fact, labels)));
    const reason = step.reason && element('div', { className: 'because' }, support, quiet(step.reason));
    const folded = isFolded && reason && element('details', {}, element('summary', { className: 'quiet' }, 'Why?'), reason);
    const isStated = probability === 1 && step.status !== 'quoted';
    return element('li', {}, badge(isStated, probability, 'stated'), claim(step, labels), folded || reason);
  };
  return element('ul', { className: 'facts' }, steps.map(item));
}

// Results

function cell(result, row, name) {
  const value = row[name];
  if (value === null) return '';
  const isEntity = result.entity_variables.includes(name) && typeof value === 'string' && Object.hasOwn(result.labels, value);
  if (!isEntity) return String(result.variables.includes(name) ? value : +value.toFixed(1));
  const label = result.labels[value];
  const isAlike = label.replaceAll('_', ' ') === value.replaceAll('_', ' ');
  return [entityLink(value, label), !isAlike && [' ', quiet(shortened(value))]];
}

// A column that the table adds ends in _ where a variable has its name.
function added(result, row, name) {
  return result.variables.includes(name) ? added(result, row, `${name}_`) : row[name];
}

// The variables, and then a count's expected value.
const shownColumns = (result) => [...result.variables, ...(result.mode === 'expected' ? result.columns.filter((name) => /^expected_*$/.test(name)).slice(-1) : [])];

function status(result, row) {
  const [isKnown, probability] = ['known', 'probability'].map((name) => added(result, row, name));
  if (result.mode === 'probability' && !isKnown) return [quiet('not stated; yes is '), badge(false, probability)];
  return badge(isKnown, probability ?? null);
}

function tableRow(result, row) {
  const className = added(result, row, 'known') ? 'known' : 'predicted';
  const explanation = added(result, row, 'explanation');
  const line = element('tr', { className },
    shownColumns(result).map((name) => element('td', {}, cell(result, row, name))),
    element('td', { className: 'narrow' }, status(result, row)));
  let reasons;
  const toggle = button('Why?', () => {
    const content = element('td', { colSpan: 100 }, factList(explanation, result.labels));
    if (reasons) reasons.remove();
    reasons = reasons ? null : element('tr', { className: `reasons ${className}` }, content);
    if (reasons) line.after(reasons);
    toggle.ariaExpanded = Boolean(reasons);
  });
  toggle.ariaExpanded = false;
  line.append(element('td', { className: 'narrow' }, explanation.length ? toggle : ''));
  return line;
}

// A long list of known rows must not hide the predicted ones.
function tableBody(result, rows, word) {
  const body = element('tbody');
  let shown = 0;
  const extend = () => {
    const size = shown ? ROWS_AT_ONCE : 15;
    const lines = rows.slice(shown, shown + size).map((row) => tableRow(result, row));
    more.before(...lines);
    if (shown) lines[0].querySelector('button')?.focus();
    shown += size;
    more.hidden = shown >= rows.length;
    next.textContent = `Show more of the ${count(rows.length)} ${word}`;
  };
  const next = button('', extend, 'link');
  const more = element('tr', {}, element('td', { colSpan: 100 }, next));
  body.append(more);
  extend();
  return body;
}

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element('a', { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 1000);
}

function asCsv({ columns: all, rows }) {
  const columns = all.slice(0, -1); // The last has the explanations.
  // A leading tab stops a spreadsheet from running the text as a formula.
  const inert = (value) => (typeof value === 'string' && /^\s*[=+\-@]/.test(value) ? `\t${value}` : value);
  const line = (values) => values.map((value) => `"${String(inert(value) ?? '').replaceAll('"', '""')}"`).join(',');
  const text = (value) => (Array.isArray(value) ? JSON.stringify(value) : value);
  const lines = rows.map((row) => line(columns.map((name) => text(row[name]))));
  return `\ufeff${[line(columns), ...lines].join('\r\n')}\r\n`;
}

function table(result, extra = []) {
  const { rows } = result;
  const known = rows.filter((row) => added(result, row, 'known'));
  const predicted = rows.filter((row) => !added(result, row, 'known'));
  const groups = result.mode === 'threshold' ? [[rows, 'rows']] : [[known, 'known rows'], [predicted, 'predicted rows']];
  const heads = [...shownColumns(result), 'status'].map((name) => element('th', { scope: 'col' }, name));
  heads.push(element('th', { scope: 'col' }, element('span', { className: 'unseen' }, 'reasons')));
  const parts = [
    element('div', { className: 'controls' },
      element('p', { className: 'quiet' }, `${result.note}.`),
      button('Download CSV', () => download('result.csv', 'text/csv', asCsv(result))),
      button('Download JSON', () => download('result.json', 'application/json', JSON.stringify(result, null, 1)))),
    extra,
    result.hints.map(hint),
    rows.length > 0 && element('div', { className: 'rows' }, element('table', {},
      element('thead', {}, element('tr', {}, heads)),
      groups.map(([some, word]) => tableBody(result, some, word)))),
  ];
  return [`${plural(known.length, 'known row')}, ${count(predicted.length)} predicted`, parts];
}

async function runSparql(query) {
  const mode = $('mode').value;
  const asked = { query, predicted: mode === 'ranked' ? null : 0 };
  if (mode === 'threshold') asked.min_probability = $('floor').valueAsNumber;
  return table(await call('explain', asked));
}

async function runQuestion(question, number) {
  const found = await call('ask', { question, reading: number });
  const hints = [...found.warnings, ...found.hints];
  if (found.declined) {
    const offer = (other) => element('li', {},
      button(other.reading, () => show(() => runQuestion(question, other.number)), 'link'));
    return ['Not answered', [hints.map(hint), quiet('Reword it, or run one of these readings:'),
      element('ol', {}, found.alternatives.map(offer))]];
  }
  const note = found.reading ? `Read as: ${found.reading}` : 'A question can be misread, so check the query that it became';
  const edit = () => {
    setLanguage('sparql', found.sparql);
    $('text').focus();
  };
  const reading = found.sparql && [element('pre', {}, found.sparql), button('Edit as SPARQL', edit, 'link')];
  return table({ ...found, hints, note }, reading);
}

// Entities

async function openEntity(name) {
  const body = $('entity-body');
  const title = (text) => element('h2', { id: 'entity-title' }, text);
  body.replaceChildren(title(name), quiet('Working…'));
  if (!$('entity').open) $('entity').showModal();
  $('entity').querySelector('button').focus();
  try {
    const own = await call(`entity?${new URLSearchParams({ name })}`);
    const pair = (term, ...content) => [element('dt', {}, term), element('dd', {}, content)];
    const facts = own.facts.map((group) => pair(
      group.incoming ? `← ${shortened(group.label)}` : `${shortened(group.label)} →`,
      group.entities.map((other) => entityLink(other.name, other.label)),
      group.count > group.entities.length && quiet(`and ${count(group.count - group.entities.length)} more`)));
    const values = own.values.map((row) => pair(shortened(row.attribute), row.value, row.language && quiet(`@${row.language}`)));
    const section = (heading, isFilled, ...content) => isFilled && [element('h3', {}, heading), content];
    const { missing } = own;
    body.replaceChildren(element('div', {},
      title(own.label), quiet(own.term),
      section('Likely missing', missing.facts.length > 0, missing.warnings.map(hint), factList(missing.facts, missing.labels, true)),
      section('Values', values.length > 0, element('dl', {}, values)),
      section('Stated facts', facts.length > 0, element('dl', {}, facts))));
  } catch (error) {
    body.replaceChildren(title(name), hint(error.message));
  }
}

async function findName(text) {
  const found = await call(`names?${new URLSearchParams({ text })}`);
  const item = (own) => element('li', {}, entityLink(own.name, own.label), ' ', quiet(own.term));
  const list = element('ul', { className: 'facts card' }, found.map(item));
  setTimeout(() => list.querySelector('button')?.focus());
  return [`${plural(found.length, 'name')} near “${text}”`, found.length > 0 && list];
}

// The form and the schema

function setLanguage(chosen, text) {
  drafts[language] = $('text').value;
  language = chosen;
  const isEnglish = language === 'english';
  $('ask').elements.language.value = language;
  Object.assign($('text'), {
    value: text ?? drafts[language],
    rows: isEnglish ? 2 : 6,
    placeholder: isEnglish ? 'Ask about something that the graph names' : '',
  });
  $('options').hidden = isEnglish;
  $('keys').textContent = isEnglish ? 'Enter' : 'Ctrl+Enter';
}

async function showSchema() {
  const schema = await call('schema');
  document.title = `${schema.name} · scone`;
  $('title').textContent = schema.name;
  $('sizes').textContent = `${count(schema.num_entities)} entities · ${plural(schema.num_facts, 'fact')} · ${plural(schema.num_values, 'value')}`;
  const example = (own) => Object.assign(
    button([element('span', {}, shortened(own.label)), quiet(count(own.count))], () => {
      setLanguage('sparql', own.query);
      $('ask').requestSubmit();
    }),
    { title: own.name });
  const group = (kind) => schema[kind].length > 0
    && element('details', { open: true }, element('summary', {}, kind), schema[kind].map(example));
  $('schema').replaceChildren(element('div', {}, ['classes', 'relations', 'attributes'].map(group)));
  $('text').value ||= schema.relations[0].query;
  const assumption = schema.assumption && `${schema.assumption}.`;
  return ['Run the query, or pick a class, a relation or an attribute for an example.', quiet(assumption)];
}

const onSubmit = (id, job) => $(id).addEventListener('submit', (event) => {
  event.preventDefault();
  show(job);
});

onSubmit('ask', () => (language === 'english' ? runQuestion : runSparql)($('text').value));
onSubmit('find', () => findName($('name').value));
onSubmit('login', () => {
  sessionStorage.setItem('token', $('token').value);
  return showSchema();
});
$('ask').addEventListener('change', ({ target }) => {
  if (target.name === 'language') setLanguage(target.value);
  $('floor').hidden = $('mode').value !== 'threshold';
});
$('text').addEventListener('keydown', (event) => {
  if (event.key === 'Enter' && !event.isComposing && (event.ctrlKey || event.metaKey || language === 'english')) {
    event.preventDefault();
    $('ask').requestSubmit();
  }
});
show(showSchema);
