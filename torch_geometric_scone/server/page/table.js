// A query's result, which sorts, pages and downloads.

import { button, count, element, fill, hint, plural, quiet, shortened } from './dom.js';
import { download, downloadCsv } from './download.js';
import { badge, entityLink, factList, percent, proof } from './facts.js';

const PAGE_SIZE = 25;
const collator = new Intl.Collator(undefined, { numeric: true });

// A column that the table adds ends in _ where a variable has its name.
const added = (result, name) => (result.variables.includes(name) ? added(result, `${name}_`) : name);
const isEntity = (result, name, value) => result.entity_variables.includes(name) && typeof value === 'string' && Object.hasOwn(result.labels, value);

function cell(result, row, name) {
  const value = row[name];
  if (value === null) return '';
  if (result.form === 'ASK') return value ? 'yes' : 'no';
  if (!isEntity(result, name, value)) return String(result.variables.includes(name) ? value : +value.toFixed(1));
  const label = result.labels[value];
  const isAlike = label.replaceAll('_', ' ') === value.replaceAll('_', ' ');
  return [entityLink(value, label), !isAlike && [' ', quiet(shortened(value))]];
}

function status(result, row) {
  const [isKnown, probability] = ['known', 'probability'].map((name) => row[added(result, name)]);
  if (result.mode !== 'probability' || isKnown) return badge(isKnown, probability ?? null);
  return element('span', { className: 'badge predicted' }, `not stated, and ${percent(probability)} likely`);
}

function tableRow(result, columns, row) {
  const className = row[added(result, 'known')] ? 'known' : 'predicted';
  const explanation = row[added(result, 'explanation')];
  const cells = columns.map((name) => {
    const made = element('td', {}, cell(result, row, name));
    if (columns.length > 1) made.dataset.column = name;
    return made;
  });
  let reasons;
  const toggle = button('Why?', () => {
    reasons?.remove();
    reasons = reasons ? null : element('tr', { className: `reasons ${className}` },
      element('td', { colSpan: columns.length + 2 }, factList(explanation, result.labels), proof(explanation, result.labels)));
    if (reasons) line.after(reasons);
    toggle.ariaExpanded = Boolean(reasons);
  });
  toggle.ariaExpanded = false;
  const line = element('tr', { className }, cells,
    element('td', { className: 'narrow' }, status(result, row)),
    element('td', { className: 'narrow' }, explanation.length > 0 && toggle));
  return line;
}

// Known and predicted rows page apart, so that a long list hides neither.
function pagedBody(result, columns, rows, word) {
  const body = element('tbody');
  const turn = (start, pressed) => {
    const end = Math.min(start + PAGE_SIZE, rows.length);
    const step = (text, to) => Object.assign(button(text, () => turn(to, text)), { disabled: to < 0 || to >= rows.length });
    const steps = { Previous: step('Previous', start - PAGE_SIZE), Next: step('Next', end) };
    const pager = element('td', { colSpan: columns.length + 2 }, element('div', { className: 'controls' },
      Object.values(steps), quiet(`${count(start + 1)} to ${count(end)} of ${count(rows.length)} ${word}`)));
    fill(body, rows.slice(start, end).map((row) => tableRow(result, columns, row)),
      rows.length > PAGE_SIZE && element('tr', { className: 'pager' }, pager));
    if (pressed) [steps[pressed], ...Object.values(steps)].find((each) => !each.disabled).focus();
  };
  turn(0);
  return body;
}

// Sorts by what is on the screen, with empty cells last.
function sorted(result, rows, name, sign) {
  const key = ({ [name]: value }) => (isEntity(result, name, value) ? result.labels[value] : value);
  const compare = (a, b) => (typeof a === 'number' && typeof b === 'number' ? a - b : collator.compare(a, b));
  return rows.toSorted((a, b) => (key(a) === null) - (key(b) === null) || sign * compare(key(a), key(b)));
}

// Returns the status line, and the parts of the view.
export function table(result, extra = []) {
  const isKnown = (row) => row[added(result, 'known')];
  const [known, predicted] = [result.rows.filter(isKnown), result.rows.filter((row) => !isKnown(row))];
  let groups = result.mode === 'threshold' ? [[result.rows, 'rows']] : [[known, 'known rows'], [predicted, 'predicted rows']];
  const columns = [...result.variables, ...(result.mode === 'expected' ? [added(result, 'expected')] : [])];
  const shown = element('table');
  const render = () => {
    [...shown.tBodies].forEach((body) => body.remove());
    shown.append(...groups.map(([rows, word]) => pagedBody(result, columns, rows, word)));
  };
  const head = (name, text = name) => {
    const made = element('th', { scope: 'col' }, button(text, () => {
      const sign = made.ariaSort === 'ascending' ? -1 : 1;
      heads.forEach((other) => { other.ariaSort = null; });
      made.ariaSort = sign > 0 ? 'ascending' : 'descending';
      groups = groups.map(([rows, word]) => [sorted(result, rows, name, sign), word]);
      render();
    }, 'sort'));
    return made;
  };
  const scoreName = [added(result, 'probability'), added(result, 'score')].find((name) => result.columns.includes(name));
  const titleOf = (name) => (result.variables.includes(name) ? name : 'expected with the missing facts');
  const heads = [...columns.map((name) => head(name, titleOf(name))), head(scoreName, 'status')];
  shown.append(element('thead', {}, element('tr', {}, heads, element('th', { scope: 'col' }, element('span', { className: 'unseen' }, 'reasons')))));
  render();

  const rows = () => groups.flatMap(([some]) => some);
  const plainColumns = result.columns.filter((name) => name !== added(result, 'explanation'));
  const parts = [
    element('p', { className: 'quiet' }, `${result.note}.`),
    extra,
    result.hints.map(hint),
    result.rows.length > 0 && [
      element('div', { className: 'rows' }, shown),
      element('div', { className: 'controls' },
        button('Download CSV', () => downloadCsv('result.csv', plainColumns, rows())),
        button('Download JSON', () => download('result.json', 'application/json', JSON.stringify({ ...result, rows: rows() }, null, 1))),
        quiet(result.rows.length > 1 && `All ${count(result.rows.length)} rows`)),
    ],
  ];
  return [`${plural(known.length, 'known row')}, ${count(predicted.length)} predicted`, parts];
}
