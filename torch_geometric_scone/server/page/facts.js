// Facts, their probabilities and their reasons.

import { goToEntity } from './address.js';
import { button, element, quiet, shortened } from './dom.js';
import { drawing } from './drawing.js';

export const labelOf = (labels, name) => shortened(Object.hasOwn(labels, name) ? labels[name] : name);

export function percent(probability) {
  if (probability < 0.001) return '< 0.1%';
  return probability > 0.999 ? '> 99.9%' : `${(100 * probability).toFixed(1)}%`;
}

export function badge(isKnown, probability, word = 'known') {
  const text = isKnown ? word : `predicted${probability === null ? '' : ` ${percent(probability)}`}`;
  return element('span', { className: `badge ${isKnown ? 'known' : 'predicted'}` }, text);
}

export function entityLink(name, label = name) {
  return Object.assign(button(shortened(label), () => goToEntity(name), 'link'), { title: name });
}

const isValue = (name) => name.startsWith('"');
const probabilityOf = (step) => step.score ?? step.probability;
const isStated = (step) => probabilityOf(step) === 1 && step.status !== 'quoted';

export function arrow(fact, labels) {
  const end = (name) => (isValue(name) ? name : entityLink(name, labelOf(labels, name)));
  const relation = element('span', { className: 'relation' }, ` ${shortened(fact.relation)} → `);
  return [end(fact.head), relation, end(fact.tail)];
}

function claim(step, labels) {
  if (step.head !== undefined) return [arrow(step, labels), step.passage && quiet(` “${step.passage}”`)];
  const owner = entityLink(step.entity, labelOf(labels, step.entity));
  return [owner, step.pattern ? ` is not in { ${step.pattern} }` : ` has ${step.attribute} ${step.value}`];
}

export function reasonFor(step, labels) {
  const support = (step.support ?? []).map((fact) => element('div', {}, arrow(fact, labels)));
  return step.reason && element('div', { className: 'because' }, support, quiet(step.reason));
}

export function factList(steps, labels, isFolded = false) {
  const item = (step) => {
    const reason = reasonFor(step, labels);
    const folded = isFolded && reason && element('details', {}, element('summary', { className: 'quiet' }, 'Why?'), reason);
    return element('li', {}, badge(isStated(step), probabilityOf(step), 'stated'), claim(step, labels), folded || reason);
  };
  return element('ul', { className: 'facts' }, steps.map(item));
}

export function edgeOf(fact, labels, probability) {
  const end = (name) => ({ name, label: labelOf(labels, name), isEntity: !isValue(name) });
  const isPredicted = probability !== undefined;
  const label = shortened(fact.relation) + (isPredicted ? ` ${percent(probability)}` : '');
  return { head: end(fact.head), tail: end(fact.tail), label, isPredicted };
}

// Draws some facts with the stated ones that support them.
export function proof(steps, labels) {
  const edges = steps.filter((step) => step.head !== undefined).flatMap((step) => [
    edgeOf(step, labels, isStated(step) ? undefined : probabilityOf(step)),
    ...(step.support ?? []).map((fact) => edgeOf(fact, labels)),
  ]);
  return edges.length > 1 && drawing(edges);
}
