// Offers the graph's names for the term that is being typed in SPARQL.

import { get, oneAtATime } from './api.js';
import { $, element, fill, quiet, shortened } from './dom.js';

const MAX_OFFERS = 8;
// The server is asked only when typing pauses for so long.
const PAUSE_MS = 120;
const TERM = /(?<=^|[\s{(,;/|^!])[\w-]*:([\p{L}\p{N}_-]+)$/u;

export function completeNames(schema, isOn) {
  const [box, list, nextSignal] = [$('text'), $('names'), oneAtATime()];
  const properties = [...schema.relations, ...schema.attributes, ...schema.classes];
  let [offers, active, start] = [[], 0, 0];

  function offer(items, at = 0) {
    [offers, active] = [items, at];
    fill(list, items.map((item, index) => element('li', {
      id: `name-${index}`,
      role: 'option',
      ariaSelected: index === at,
      onmousedown(event) {
        event.preventDefault();
        accept(item);
      },
    }, item.term, ' ', item.label !== item.name && quiet(item.label))));
    list.hidden = items.length === 0;
    box.setAttribute('aria-activedescendant', list.hidden ? '' : `name-${at}`);
  }

  function close() {
    nextSignal();
    offer([]);
  }

  function accept({ term }) {
    box.setRangeText(`${term} `, start, box.selectionStart, 'end');
    box.dispatchEvent(new Event('input'));
  }

  box.addEventListener('input', async () => {
    const typed = isOn() && TERM.exec(box.value.slice(0, box.selectionStart));
    if (!typed) return close();
    const [signal, text] = [nextSignal(), typed[1].toLowerCase()];
    const holds = ({ name, label }) => `${shortened(name)} ${label}`.toLowerCase().includes(text);
    const near = properties.filter(holds).slice(0, MAX_OFFERS / 2);
    start = typed.index;
    offer(near);
    await new Promise((resolve) => { setTimeout(resolve, PAUSE_MS); });
    const entities = await get('names', { text: typed[1], top: MAX_OFFERS }, signal).catch(() => []);
    const others = entities.filter(({ term }) => !near.some((item) => item.term === term));
    if (!signal.aborted) offer([...near, ...others].slice(0, MAX_OFFERS), active);
  });
  box.addEventListener('keydown', (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (list.hidden || event.isComposing) return;
    if (step) offer(offers, (active + step + offers.length) % offers.length);
    else if (event.key === 'Tab' && !event.shiftKey) accept(offers[active]);
    else return /^(Escape|Enter|Arrow\w+|Home|End)$/.test(event.key) && close();
    event.preventDefault();
  });
  box.addEventListener('blur', close);
  box.addEventListener('click', close);
}
