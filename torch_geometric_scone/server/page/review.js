// Goes through likely missing or doubtful facts, one at a time.

import { go, view } from './address.js';
import { get } from './api.js';
import { $, button, count, element, fill, hint, plural, quiet } from './dom.js';
import { arrow, percent, proof, reasonFor } from './facts.js';
import { Verdicts } from './verdicts.js';

const [LIST_SIZE, MAX_LIST_SIZE, POLL_MS] = [100, 1000, 1500];
const WORDS = { add: 'accepted', keep: 'accepted', reject: 'rejected' };

async function fetchList(list, asked, signal) {
  for (;;) {
    const found = await get(list, asked, signal);
    if (found.facts) return found;
    $('status').textContent = 'Checking every stated fact. On a large graph this takes minutes, but only once…';
    await new Promise((resolve) => { setTimeout(resolve, POLL_MS); });
  }
}

function evidence(fact, labels, isAudit) {
  const chance = element('span', { className: 'badge predicted' },
    isAudit ? `stated, and ${percent(fact.probability)} likely to be right` : `predicted ${percent(fact.probability)}`);
  const steps = isAudit ? [{ ...fact, probability: 1 }] : [fact];
  return [
    element('h2', {}, arrow(fact, labels)), chance,
    fact.expected && element('p', {}, 'The other facts point to ', arrow(fact.expected, labels)),
    reasonFor(fact, labels), proof(steps, labels),
  ];
}

function files(verdicts, onClear) {
  const file = (verdict) => {
    const size = verdicts.facts(verdict).length;
    return Object.assign(button(`Download ${verdict}.csv (${count(size)})`, () => verdicts.download(verdict)), { disabled: size === 0 });
  };
  const clear = () => {
    if (!confirm('Forget these verdicts? Download them first if you still need them.')) return;
    verdicts.clear();
    onClear();
  };
  return element('div', { className: 'controls' }, file('add'), file('reject'), verdicts.keys().length > 0 && button('Forget all', clear, 'link'));
}

function allFiles(verdicts, onClear) {
  const earlier = (other) => [element('h3', {}, 'Verdicts on a graph that was served here before'), files(other, onClear)];
  return [
    files(verdicts, onClear),
    element('p', { className: 'quiet' }, 'Verdicts stay in this browser until an update has applied them. To apply them, give the files that you downloaded to ',
      element('code', {}, 'scone update RUN --add add.csv --reject reject.csv'), '.'),
    verdicts.others().map(earlier),
  ];
}

export async function reviewView({ review, relation, top }, schema, signal) {
  const list = review === 'audit' || (review === '' && schema.missing === null) ? 'audit' : 'complete';
  [$('list').value, $('relation').value] = [list, relation ?? ''];
  const size = Number(top ?? LIST_SIZE);
  const { facts, labels, warnings } = await fetchList(list, { top: size, ...(relation && { relation }) }, signal);
  const verdicts = new Verdicts(schema.first_graph);
  await verdicts.forgetSpent();
  const isOpen = (fact) => !verdicts.of(fact);
  const card = element('div', { className: 'card review', tabIndex: -1, ariaLive: 'polite' });
  const downloads = element('div');
  // One past the last fact is the end of the list.
  let at = facts.some(isOpen) ? facts.findIndex(isOpen) : facts.length;

  const judged = [];
  const judge = (verdict) => {
    if (at === facts.length) return;
    judged.push([at, verdicts.of(facts[at])]);
    verdicts.set(facts[at], verdict);
    move(1);
  };
  // Takes back the latest verdict. If this visit has none left, it takes that of the fact in view.
  const undo = () => {
    const [place, before] = judged.pop() ?? [at];
    if (facts[place]) verdicts.set(facts[place], before);
    move(place - at);
  };
  const actions = [
    ['Accept', ['a'], () => judge(list === 'audit' ? 'keep' : 'add')],
    ['Reject', ['r'], () => judge('reject')],
    ['Undo', ['u'], undo],
    ['Previous', ['k', 'arrowleft'], () => move(-1)],
    ['Next', ['j', 'arrowright'], () => move(1)],
  ];
  const buttons = actions.map(([text, [key], act]) => button([text, element('kbd', { ariaHidden: true }, key.toUpperCase())], act));

  function move(step) {
    at = Math.max(0, Math.min(facts.length, at + step));
    const [fact, left] = [facts[at], facts.filter(isOpen).length];
    if (fact) {
      const verdict = verdicts.of(fact);
      fill(card, element('p', { className: 'quiet' }, `${count(at + 1)} of ${count(facts.length)} `,
        verdict && element('strong', { className: WORDS[verdict] }, WORDS[verdict])), evidence(fact, labels, list === 'audit'));
    } else {
      const further = () => go({ review: list, relation, top: Math.min(MAX_LIST_SIZE, size + LIST_SIZE) });
      fill(card, element('p', {}, `That is the end of the list, and ${count(left)} of it ${left === 1 ? 'is' : 'are'} undecided.`),
        facts.length === size && size < MAX_LIST_SIZE && button('Get more', further));
    }
    fill(downloads, allFiles(verdicts, () => move(-at)));
  }

  // An update is run in another window, so the list is brought in step on the way back from it.
  addEventListener('focus', async () => {
    if (await verdicts.forgetSpent() && !signal.aborted) go(view());
  }, { signal });
  addEventListener('keydown', (event) => {
    const isElsewhere = $('entity').open || event.target.matches('input, select, textarea');
    if (isElsewhere || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    actions.find(([, keys]) => keys.includes(event.key.toLowerCase()))?.[2]();
  }, { signal });
  move(0);
  setTimeout(() => card.focus({ preventScroll: true }));
  const advice = quiet(`Accept a fact that is true, and reject one that is false.${list === 'audit' ? ' A true one stays as it is, and goes into no file.' : ''}`);
  return [`${plural(facts.length, 'fact')} to review`,
    [element('div', { className: 'controls verdicts' }, buttons, advice), card, warnings.map(hint), downloads]];
}
