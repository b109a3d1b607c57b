// The form for queries. What is typed stays in the browser's history, also if it was never run.

import { go, view } from './address.js';
import { completeNames } from './completion.js';
import { $, element } from './dom.js';

const SAVE_AFTER_MS = 300;
const drafts = { sparql: '', english: '' };
// Whether each draft is the user's own text, and whether one has changed since the view was shown.
const isTyped = { sparql: false, english: false };
let isEdited = false;
let language = 'sparql';
let saving;

function setLanguage(chosen, text = drafts[chosen]) {
  drafts[language] = $('text').value;
  language = chosen;
  const isEnglish = language === 'english';
  $('ask').elements.language.value = language;
  Object.assign($('text'), {
    value: text,
    rows: isEnglish ? 2 : 5,
    className: language,
    placeholder: isEnglish ? 'Ask about something that the graph names' : '',
  });
  $('options').hidden = isEnglish;
  $('keys').textContent = isEnglish ? 'Enter' : 'Ctrl+Enter';
}

function save() {
  clearTimeout(saving);
  if (isEdited) history.replaceState({ language, isTyped, drafts: { ...drafts, [language]: $('text').value } }, '');
}

function run() {
  const [text, mode] = [$('text').value, $('mode').value];
  if (!text.trim()) return $('text').focus();
  const options = { mode: mode === 'ranked' ? undefined : mode, floor: mode === 'threshold' ? $('floor').value : undefined };
  isEdited = false;
  history.replaceState(null, ''); // The view that is left keeps its own query.
  go(language === 'english' ? { ask: text } : { sparql: text, ...options });
}

// Leaves a way back to whatever typed text this overwrites.
function overwrite(chosen, text) {
  const old = chosen === language ? $('text').value : drafts[chosen];
  if (old !== text) {
    if (isTyped[chosen] && old.trim()) sessionStorage.setItem('replaced', JSON.stringify([chosen, old]));
    isTyped[chosen] = false;
  }
  setLanguage(chosen, text);
}

function restore() {
  const [chosen, text] = JSON.parse(sessionStorage.getItem('replaced'));
  sessionStorage.removeItem('replaced');
  overwrite(chosen, text);
  isTyped[chosen] = true;
  isEdited = true;
  go({});
  save();
  $('text').focus();
}

// Makes the form agree with the address.
export function showInEditor(schema) {
  const { ask, sparql, mode = 'ranked', floor } = view();
  const saved = history.state;
  clearTimeout(saving);
  if (saved) {
    for (const each of ['sparql', 'english', saved.language]) overwrite(each, saved.drafts[each]);
    Object.assign(isTyped, saved.isTyped);
    isEdited = true;
  } else if ((ask ?? sparql) !== undefined) {
    overwrite(ask === undefined ? 'sparql' : 'english', ask ?? sparql);
    isEdited = false;
  }
  if (sparql !== undefined) $('mode').value = mode;
  if (floor !== undefined) $('floor').value = floor;
  if (schema.missing === null) $('mode').querySelector('[value=threshold]').disabled = true;
  $('least').hidden = $('mode').value !== 'threshold';
  $('restore').hidden = !sessionStorage.getItem('replaced');
}

// Selects the characters of a query that the server objects to, and returns their line with a mark.
export function pointAt(query, [start, end]) {
  const letters = [...query];
  const [before, fault, after] = [letters.slice(0, start), letters.slice(start, end), letters.slice(end)].map((part) => part.join(''));
  if ($('text').value === query) {
    $('text').focus();
    $('text').setSelectionRange(before.length, before.length + fault.length);
  }
  return element('pre', {}, before.split('\n').at(-1).slice(-80), element('mark', {}, fault), after.split('\n')[0].slice(0, 80));
}

export function startEditor(schema) {
  $('text').value = schema.relations[0]?.query ?? 'SELECT * WHERE { ?s ?p ?o } LIMIT 20';
  setLanguage('sparql', $('text').value);
  if (schema.takes_questions) setLanguage('english');
  completeNames(schema, () => language === 'sparql');
  addEventListener('leaving', save);
  $('text').addEventListener('input', () => {
    isEdited = true;
    isTyped[language] = true;
    clearTimeout(saving);
    saving = setTimeout(save, SAVE_AFTER_MS);
  });
  $('text').addEventListener('keydown', (event) => {
    if (event.key === 'Enter' && !event.isComposing && (event.ctrlKey || event.metaKey || language === 'english')) {
      event.preventDefault();
      run();
    }
  });
  $('ask').addEventListener('change', ({ target }) => {
    if (target.name === 'language') setLanguage(target.value);
    $('least').hidden = $('mode').value !== 'threshold';
    if (target.id === 'mode' && view().sparql === $('text').value) run();
  });
  $('ask').addEventListener('submit', run);
  $('restore').addEventListener('click', restore);
}
