// Makes elements. All that comes from the graph is set as text, and never as HTML.

export const $ = (id) => document.getElementById(id);
export const count = (number) => number.toLocaleString('en');
export const plural = (number, word) => `${count(number)} ${word}${number === 1 ? '' : 's'}`;
export const shortened = (name) => (/^https?:/.test(name) && name.split(/[#/]/).pop()) || name;

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...present(children));
  return made;
}

export const fill = (parent, ...children) => parent.replaceChildren(...present(children));
export const quiet = (text) => element('span', { className: 'quiet' }, text);
export const hint = (text) => element('p', { className: 'hint' }, `${text}.`);
export const button = (text, onclick, className = '') => element('button', { type: 'button', onclick, className }, text);
