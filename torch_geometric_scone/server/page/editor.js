// The form for queries. What is typed stays in the browser's history, also if it was never run.

import { go, view } from './address.js';
import { completeNames } from './completion.js';
import { $, element } from './dom.js';

const SAVE_AFTER_MS = 300;
const drafts = { sparql: '', english: '' };
let language = 'sparql';
let isEdited = false;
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
  if (isEdited) history.replaceState({ ...history.state, draft: [language, $('text').value] }, '');
}

function run() {
  const [text, mode] = [$('text').value, $('mode').value];
  if (!text.trim()) return $('text').focus();
  const options = { mode: mode === 'ranked' ? undefined : mode, floor: mode === 'threshold' ? $('floor').value : undefined };
  go(language === 'english' ? { ask: text } : { sparql: text, ...options }, { isTyped: true });
}

// Runs an example, and leaves a way back to a query that it replaces.
export function runExample(example) {
  const isTyped = (isEdited || history.state?.isTyped) && $('text').value.trim();
  go(example, { replaced: isTyped ? [language, $('text').value] : history.state?.replaced });
}

// Makes the form agree with the address.
export function showInEditor(schema) {
  const { ask, sparql, mode = 'ranked', floor } = view();
  const { draft, replaced } = history.state ?? {};
  clearTimeout(saving);
  if (draft) setLanguage(...draft);
  else if (ask !== undefined) setLanguage('english', ask);
  else if (sparql !== undefined) setLanguage('sparql', sparql);
  if (draft || ask !== undefined || sparql !== undefined) isEdited = Boolean(draft);
  if (sparql !== undefined) $('mode').value = mode;
  if (floor !== undefined) $('floor').value = floor;
  if (schema.missing === null) $('mode').querySelector('[value=threshold]').disabled = true;
  $('least').hidden = $('mode').value !== 'threshold';
  $('restore').hidden = !replaced;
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
  });
  $('ask').addEventListener('submit', run);
  $('restore').addEventListener('click', () => {
    go({}, { draft: history.state.replaced });
    $('text').focus();
  });
}
