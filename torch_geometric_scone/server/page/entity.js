// The panel of one entity.

import { get, oneAtATime } from './api.js';
import { $, button, count, element, fill, hint, quiet, shortened } from './dom.js';
import { drawing } from './drawing.js';
import { edgeOf, entityLink, factList } from './facts.js';

const [MAX_STATED_EDGES, MAX_PREDICTED_EDGES] = [8, 3];
const nextSignal = oneAtATime();
const pair = (term, ...content) => [element('dt', {}, term), element('dd', {}, content)];
const section = (heading, isFilled, ...content) => isFilled && [element('h3', {}, heading), content];
const link = ({ name, label }) => entityLink(name, label);

function neighbours(entity, group, signal) {
  let shown = group.entities.length;
  const rest = () => `Show ${group.count - shown > 1000 ? '1,000 of ' : ''}the other ${count(group.count - shown)}`;
  const more = button(rest(), async () => {
    more.disabled = true;
    try {
      const asked = { name: entity.name, relation: group.name, incoming: group.incoming, skip: shown };
      const links = (await get('neighbours', asked, signal)).map(link);
      more.before(...links);
      links[0]?.focus();
      shown += links.length;
      Object.assign(more, { textContent: rest(), hidden: shown >= group.count });
    } catch (error) {
      more.after(hint(error.message));
    }
    more.disabled = false;
  }, 'small');
  const name = shortened(group.label);
  return pair([group.incoming ? `← ${name}` : `${name} →`, group.count > 1 && quiet(` ${count(group.count)}`)],
    group.entities.map(link), shown < group.count && more);
}

// Takes the relations in turn, so that a large one does not crowd out the others.
function neighbourhood(entity) {
  const end = ({ name, label }) => ({ name, label: shortened(label), isEntity: true });
  const stated = entity.facts.flatMap((group) => group.entities.map((other, turn) => {
    const [head, tail] = (group.incoming ? [other, entity] : [entity, other]).map(end);
    return { head, tail, label: shortened(group.label), turn };
  }));
  const { facts, labels } = entity.missing;
  const edges = [
    ...stated.sort((a, b) => a.turn - b.turn).slice(0, MAX_STATED_EDGES),
    ...facts.slice(0, MAX_PREDICTED_EDGES).map((fact) => edgeOf(fact, labels, fact.probability)),
  ];
  return edges.length > 0 && drawing(edges, entity.name);
}

// Opens the panel, or with no name closes it.
export async function showEntity(name) {
  const [signal, body] = [nextSignal(), $('entity-body')];
  if (name === undefined) return $('entity').close();
  const title = (text) => element('h2', { id: 'entity-title' }, shortened(text));
  fill(body, title(name), quiet('Working…'));
  if (!$('entity').open) $('entity').showModal();
  $('close').focus();
  try {
    const entity = await get('entity', { name }, signal);
    const values = entity.values.map((row) => pair(shortened(row.attribute), row.value, row.language && quiet(`@${row.language}`)));
    const { facts, labels, warnings } = entity.missing;
    fill(body, title(entity.label), quiet(entity.term), neighbourhood(entity),
      section('Likely missing', facts.length > 0, warnings.map(hint), factList(facts, labels, true)),
      section('Values', values.length > 0, element('dl', {}, values)),
      section('Stated facts', entity.facts.length > 0, element('dl', {}, entity.facts.map((group) => neighbours(entity, group, signal)))));
  } catch (error) {
    if (!signal.aborted) fill(body, title(name), hint(error.message));
  }
}
